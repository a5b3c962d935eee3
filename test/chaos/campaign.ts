import { Deadline } from "@onetake/deadline";
import { startSite } from "../fixtures/site.ts";
import { Callers } from "./callers.ts";
import { check } from "./checker.ts";
import { startCluster } from "./cluster.ts";
import { strike } from "./faults.ts";
import { findLeftovers } from "./leftovers.ts";
import { randomOf } from "./random.ts";

/** Each session's options, and how many callers each of its lanes has. */
const SESSIONS = [
  [{ on_restart: "notify" }, { default: 3, side: 2 }],
  [{ on_restart: "continue" }, { default: 3, repl: 3 }],
  [{ on_restart: "continue" }, { default: 4 }],
];

/** One seed: load and faults for `minutes`, then healing, then the checks. */
export async function runCampaign({ seed, minutes, faultsPerMinute }) {
  const { site, effects } = await startWitness();
  const cluster = await startCluster();
  const callers = new Callers(cluster, site.url);
  try {
    const places = [{}];
    const sessions = [];
    for (const [options, lanes] of SESSIONS) {
      const session = await cluster.apis[0].node.session({ ...options, start_url: site.url });
      sessions.push(session);
      for (const [lane, count] of Object.entries(lanes))
        places.push(...Array(count).fill({ session, lane }));
    }

    const time = new Deadline(minutes * 60_000, "The campaign");
    let isHealed = false;
    const working = places.map((place, index) =>
      callers.work(`k${index}`, place, randomOf(seed, "caller", index), () => isHealed),
    );
    const randomFor = (number) => randomOf(seed, "fault", number);
    const faults = await strike(cluster, faultsPerMinute, randomFor, () => time.expired).finally(
      () => {
        isHealed = true;
      },
    );
    await Promise.all(working);

    const { orders } = callers;
    const kept = await keptIn(cluster.apis[0].node, sessions);
    const leftovers = await findLeftovers(cluster, sessions);
    for (const order of orders)
      Object.assign(order, { effects: effects.get(order.key) ?? [], isKept: kept.has(order.key) });
    const breaches = [
      ...check(orders, faults),
      ...[...cluster.surprises, ...leftovers].map((what) => ({ rule: "clean", what, orders: [] })),
    ];
    return { seed, elapsedMs: time.elapsedMs, orders, faults, breaches, log: cluster.stack.log() };
  } finally {
    await cluster.stop();
    await callers.dispatcher.destroy();
    site.close();
  }
}

/** `at` is when the code acted, and `seenAt` when the site heard of it. */
async function startWitness() {
  const effects = new Map();
  const site = await startSite({
    "/effect"({ url }, response) {
      const { key, mark, at, run } = Object.fromEntries(new URL(url, site.url).searchParams);
      const effect = { mark, run, at: Number(at), seenAt: Date.now() };
      effects.set(key, [...(effects.get(key) ?? []), effect]);
      response.end();
    },
  });
  return { site, effects };
}

/** The keys of the orders whose localStorage entry or file the sessions hold. */
async function keptIn(api, sessions) {
  const kept = new Set();
  for (const session of sessions) {
    const { origins } = (await api.get(`/browsers/${session}/state`)).body;
    for (const { name } of origins.flatMap(({ localStorage }) => localStorage)) kept.add(name);
    for (let offset = 0; offset !== undefined; ) {
      const { body, headers } = await api.get(`/browsers/${session}/files?offset=${offset}`);
      for (const { name, url } of body) if ((await api.get(url)).text === name) kept.add(name);
      offset = headers.get("x-has-more") === "true" ? headers.get("x-next-offset") : undefined;
    }
  }
  return kept;
}
