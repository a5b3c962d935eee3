import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Deadline, sleep } from "@onetake/deadline";
import { everyProcess } from "../fixtures/process-tree.ts";
import { PREFIX } from "../fixtures/stack.ts";

const SETTLING_MS = 30_000;
/** The keys of a fleet that holds nothing. BullMQ itself removes a shared job whose worker died. */
const PERMANENT = /^(clock|fleet|jobs:shared:(meta|id|events|marker|active|stalled|wait|\d+))$/;

/** Looks until nothing is found, and gives what is still there when the time is up. */
async function whatStays(look) {
  const patience = new Deadline(SETTLING_MS, "Settling");
  for (;;) {
    const found = await look();
    if (found.length === 0 || patience.expired) return found;
    await sleep(100);
  }
}

/** Winds a healed cluster down, and lists whatever is left at each stage that should not be. */
export async function findLeftovers(cluster, sessions) {
  const { stack, redis, apis, posts, workers, seenProcesses } = cluster;
  const api = apis[0].node;

  const left = await whatStays(async () => {
    const busy = (await api.get("/browsers")).body.filter(({ pending_calls }) => pending_calls > 0);
    const fleet = (await api.as("admin").get("/workers")).body;
    const pending = Number(await redis.client.hget(`${PREFIX}fleet`, "pending_calls"));
    return [
      ...busy.map(({ name }) => `calls in the lanes of ${name}`),
      ...(pending === 0 ? [] : [`${pending} pending calls`]),
      ...(fleet.length === workers.length ? [] : [`${fleet.length} workers in the fleet`]),
    ];
  });

  for (const session of sessions) await api.delete(`/browsers/${session}`);
  const surplusBrowsers = (post) => {
    const browsers = post.processes().filter(({ role }) => role === "supervisor");
    // One is kept for the next throwaway call.
    return browsers.slice(1).map(() => `a browser on ${post.name}`);
  };
  left.push(...(await whatStays(() => workers.flatMap(surplusBrowsers))));

  for (const post of posts) {
    const end = await post.vacate("SIGTERM");
    if (end !== 0) left.push(`${post.name} ended with ${end}`);
  }
  left.push(
    ...(await whatStays(() => [
      ...everyProcess()
        .filter(({ identity, state }) => seenProcesses.has(identity) && !state.startsWith("Z"))
        .map(({ command }) => `the process ${command.slice(0, 100)}`),
      ...readdirSync(join(stack.dataDir, "workers")).map((name) => `the folder workers/${name}`),
    ])),
  );
  return [...left, ...(await keysAfterRetention(stack))];
}

/** Brings every deadline forward under a retention of a second, instead of waiting for a day. */
async function keysAfterRetention(stack) {
  const { client } = stack.redis;
  await stack.addApi({ MAX_KEY_AGE_SEC: 1 });
  const deadlines = `${PREFIX}deadlines`;
  await client.zunionstore(deadlines, 1, deadlines, "WEIGHTS", 0);
  await whatStays(() => client.zrange(deadlines, 0, 0));

  const keys = await client.keys("*");
  const lifetimes = await client.pipeline(keys.map((key) => ["pttl", key])).exec();
  return keys
    .filter((key, index) => lifetimes[index][1] === -1 && !PERMANENT.test(key.slice(PREFIX.length)))
    .map((key) => `the key ${key}`);
}
