import pMap from "p-map";
import { startRedisProcess } from "../fixtures/redis.ts";
import { PREFIX } from "../fixtures/stack.ts";
import {
  bareStore,
  callRequest,
  createSession,
  endingWith,
  TENANT,
  workerCalled,
} from "./bare-store.ts";

const USUAL = { sessions: 1000, keys: 10_000, waitingCallers: 100 };
const ROUNDS = 15;
const REPEATS = 100;
/** Redis's timing varies by this much on a busy machine. Its count of commands does not. */
const TOLERANCE = { micros: 1.5, commands: 1.05 };
const WORKER = "wrk_1";

/** Redis's own cost of a call and of a sweep, beside the `usual` load and beside ten times that. */
export async function compareScales(usual = USUAL, rounds = ROUNDS) {
  const sizes = await Promise.all([fill(usual, 1), fill(usual, 10)]);
  try {
    const costs = [];
    for (const name of Object.keys(sizes[0].operations)) {
      // In turns, so that the machine's other work falls on both alike.
      const samples = [[], []];
      for (let round = 0; round < rounds; round++)
        for (const [index, size] of sizes.entries()) samples[index].push(await size.measure(name));
      const [usual, tenfold] = samples.map(medianCost);
      const isFlat = Object.entries(TOLERANCE).every(
        ([unit, by]) => tenfold[unit] <= usual[unit] * by,
      );
      costs.push({ name, usual, tenfold, isFlat });
    }
    return costs;
  } finally {
    await Promise.all(sizes.map((size) => size.stop()));
  }
}

function medianCost(samples) {
  const median = (unit) =>
    samples.map((sample) => sample[unit]).sort((a, b) => a - b)[samples.length >> 1];
  return { micros: median("micros"), commands: median("commands") };
}

async function fill({ sessions, keys, waitingCallers }, factor) {
  const redis = await startRedisProcess();
  const store = bareStore(redis, { sessions: Number.MAX_SAFE_INTEGER });
  const times = (count, act, concurrency = 64) => pMap(Array(count).keys(), act, { concurrency });
  const session = await createSession(store, "measured");
  await store.fleet.join(workerCalled(WORKER));

  let token = 1;
  const claim = async (address, lane, fields) => {
    const request = callRequest({ address, lane, key: `key-${++token}`, ...fields });
    const { outcome } = await store.calls.claim(request);
    if (outcome !== "created") throw new Error(`A claim was ${outcome}`);
    return request;
  };
  const opener = await claim(session, "default");
  await store.placements.takeTurn(WORKER, 1);
  await store.calls.cancel(TENANT, opener.id);

  async function call(lane) {
    const request = await claim(session, lane);
    const position = { session, lane, epoch: 1, revision: 0 };
    const start = await store.runs.start({
      call: request.id,
      worker: WORKER,
      token: ++token,
      ...position,
    });
    await store.runs.settle(start.call, endingWith(token));
    await store.calls.markDelivered([request.id]);
    return request;
  }
  const lanes = Array.from({ length: 8 }, (_, index) => `lane-${index}`);
  await Promise.all(
    lanes.map((lane) => times(Math.ceil((keys * factor) / 8), () => call(lane), 1)),
  );
  await times(sessions * factor, (index) => createSession(store, `s${index}`));
  const waiting = await times(waitingCallers * factor, (index) => claim(`s${index}`, "default"));
  const settled = await call("default");
  await store.sweeper.runOnce();

  const dueNow = waiting.slice(0, 10).flatMap(({ id }) => [0, `call ${id}`]);
  const operations = {
    "A call, from claim to delivery": () => call("default"),
    "A retry of a settled key": () =>
      store.calls.claim(callRequest({ ...settled, id: `call_${++token}` })),
    "A sweep with nothing due": () => store.sweeper.runOnce(),
    "A sweep with ten deadlines due": async () => {
      await redis.client.zadd(`${PREFIX}deadlines`, ...dueNow);
      await store.sweeper.runOnce();
    },
  };
  return {
    operations,
    async measure(name) {
      await redis.client.config("RESETSTAT");
      await times(REPEATS, operations[name], 1);
      return costOf(await redis.client.info("commandstats"));
    },
    async stop() {
      store.close();
      await redis.stop();
    },
  };
}

/** A script's time includes that of the commands which it calls, and each of those is counted too. */
function costOf(commandStats) {
  const rows = [...commandStats.matchAll(/^cmdstat_(\S+):calls=(\d+),usec=(\d+)/gm)];
  const each = (chosen, column) =>
    chosen.reduce((sum, row) => sum + Number(row[column]), 0) / REPEATS;
  const scripts = rows.filter(([, name]) => name.startsWith("eval"));
  return { micros: each(scripts, 3), commands: each(rows, 2) };
}
