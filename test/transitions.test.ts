import fc from "fast-check";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import {
  bareStore,
  callRequest,
  createSession,
  endingWith,
  TENANT,
  workerCalled,
} from "./chaos/bare-store.ts";
import { Model } from "./chaos/model.ts";
import { COMMANDS } from "./chaos/model-commands.ts";
import { compareScales } from "./chaos/scale.ts";
import { startRedis } from "./fixtures/redis.ts";
import { PREFIX } from "./fixtures/stack.ts";

const { MODEL_SEED = 1, MODEL_RUNS = 150 } = process.env;
const WEIGHTS = { claim: 7, takeTurn: 6, start: 7, settle: 3, saveState: 2, heartbeat: 2, join: 2 };

let redis, store, forgetfulStore;

beforeAll(async () => {
  redis = await startRedis();
  store = bareStore(redis);
  forgetfulStore = bareStore(redis, { keyAgeSec: 0.001 });
  await Promise.all([store, forgetfulStore].map(({ health }) => health.verify(() => {})));
});
afterAll(async () => {
  store.close();
  forgetfulStore.close();
  await redis.stop();
});

const step = fc.record({
  command: fc.constantFrom(
    ...Object.keys(COMMANDS).flatMap((name) => Array(WEIGHTS[name] ?? 1).fill(name)),
  ),
  choices: fc.array(fc.nat(59), { minLength: 5, maxLength: 5 }),
  /** For each copy of the command, how many steps late it arrives. */
  delays: fc.oneof(
    fc.constant([0]),
    fc.tuple(fc.constant(0), fc.nat(30)),
    fc.array(fc.nat(10), { minLength: 1, maxLength: 3 }),
  ),
});

async function expectAgreement({ model, session }) {
  const calls = [...model.calls.values()];
  const [found, parts, ...stored] = await Promise.all([
    store.sessions.find(TENANT, session),
    store.sessions.readState(session),
    ...calls.map(({ id }) => store.calls.read(TENANT, id)),
  ]);
  expect({
    owner: found.owner,
    state: parts.get("part")?.toString(),
    calls: stored.map(({ state, answer }) => {
      const { error_code, result } = JSON.parse(answer ?? "{}");
      return [state, error_code ?? result];
    }),
  }).toEqual({
    owner: model.session.holder?.worker,
    state: model.session.state,
    calls: calls.map(({ state, result, isDropped }) => [state, isDropped ? undefined : result]),
  });
}

function expectOneRunForEachKey({ runs }) {
  const tokens = new Map();
  for (const { call, holder } of runs) {
    const name = call.key ?? call.id;
    expect(tokens.get(name) ?? holder.token).toBe(holder.token);
    tokens.set(name, holder.token);
  }
}

async function expectNothingLeft({ model, session }) {
  for (const id of model.calls.keys()) await store.calls.cancel(TENANT, id);
  for (const worker of model.workers.keys()) await store.fleet.retire(worker);
  await store.sessions.delete(TENANT, session);
  const deadlines = `${PREFIX}deadlines`;
  while (await redis.client.zunionstore(deadlines, 1, deadlines, "WEIGHTS", 0)) {
    await redis.client.del(`${PREFIX}clock`);
    await forgetfulStore.sweeper.runOnce();
  }
  const keys = (await redis.client.keys("*")).filter((key) => !/:(jobs:.*|clock|fleet)$/.test(key));
  const lifetimes = await Promise.all(keys.map((key) => redis.client.pttl(key)));
  expect(keys.filter((_, index) => lifetimes[index] === -1)).toEqual([]);
  expect(Number(await redis.client.hget(`${PREFIX}fleet`, "pending_calls"))).toBe(0);
}

test("the transitions follow the model, however commands are repeated or delayed", async () => {
  const seen = new Set();
  const history = fc.array(step, { maxLength: 80, size: "max" });
  const property = fc.asyncProperty(history, async (steps) => {
    await redis.client.flushall();
    const session = await createSession(store, "modelled");
    const model = new Model();
    const world = {
      model,
      store,
      redis: redis.client,
      session,
      ownerships: [],
      runs: [],
      lastToken: 0,
    };
    await COMMANDS.join(world, ([first]) => first)();

    const arrivals = [];
    for (let now = 0; now < Math.max(steps.length, arrivals.length); now++) {
      const { command, choices, delays = [] } = steps[now] ?? {};
      let used = 0;
      const deliver = COMMANDS[command]?.(world, (items) => items[choices[used++] % items.length]);
      for (const delay of deliver ? delays : [])
        arrivals[now + delay] = [...(arrivals[now + delay] ?? []), { command, deliver }];
      for (const arrival of arrivals[now] ?? []) {
        seen.add(`${arrival.command} ${await arrival.deliver()}`);
        await expectAgreement(world);
      }
    }
    expectOneRunForEachKey(world);
    await expectNothingLeft(world);
  });
  await fc.assert(property, { seed: Number(MODEL_SEED), numRuns: Number(MODEL_RUNS) });

  const outcomes = {
    claim: ["created", "attached", "idempotency_key_reused", "session_restarted"],
    takeTurn: ["session", "throwaway", "nothing"],
    start: ["started", "skipped"],
    settle: ["settled", "fenced", "settled and started", "fenced and started"],
    saveState: ["saved", "fenced"],
    giveUp: ["given_up", "busy"],
    heartbeat: ["alive", "dead"],
  };
  for (const [command, names] of Object.entries(outcomes))
    for (const name of names) expect(seen).toContain(`${command} ${name}`);
}, 600_000);

async function startedCall(session, token) {
  const request = callRequest({ address: session, lane: "default", key: `key-${token}` });
  await store.calls.claim(request);
  await store.fleet.join(workerCalled("wrk_1"));
  await store.placements.takeTurn("wrk_1", 1);
  const position = { session, lane: "default", epoch: 1, revision: 0 };
  return (await store.runs.start({ call: request.id, worker: "wrk_1", token, ...position })).call;
}

const readyFor = (session) => ({
  ticket: { worker: "wrk_1", token: 3, session, lane: "default", epoch: 1, revision: 0 },
  isReady: () => true,
});

test("a repeated settle still names the call that may start next", async () => {
  await redis.client.flushall();
  const session = await createSession(store, "repeated");
  const call = await startedCall(session, 2);
  const next = callRequest({ address: session, lane: "default" });
  await store.calls.claim(next);
  for (const _copy of [1, 2])
    expect((await store.runs.settle(call, endingWith(1))).next.next).toBe(next.id);
});

test("a repeated settle gives the start that the first one made, even once the answer is dropped", async () => {
  await redis.client.flushall();
  const session = await createSession(store, "followed");
  const call = await startedCall(session, 2);
  const follower = callRequest({ address: session, lane: "default", task: '"its task"' });
  await store.calls.claim(follower);
  const next = readyFor(session);
  for (const _copy of [1, 2]) {
    const { next: start } = await store.runs.settle(call, endingWith(1), { next });
    expect([start.call.id, start.call.token, String(start.task)]).toEqual([
      follower.id,
      3,
      '"its task"',
    ]);
    await store.calls.dropIfEnded(TENANT, call.id);
  }
});

test("a late copy of a settle starts no call that came since", async () => {
  await redis.client.flushall();
  const session = await createSession(store, "late");
  const call = await startedCall(session, 2);
  const next = readyFor(session);
  await store.runs.settle(call, endingWith(1), { next });
  const later = callRequest({ address: session, lane: "default" });
  await store.calls.claim(later);
  await store.runs.settle(call, endingWith(1), { next });
  expect((await store.calls.read(TENANT, later.id)).state).toBe("queued");
});

test("claims that share a command keep their order, their keys and their tenant's limit", async () => {
  await redis.client.flushall();
  const limited = bareStore(redis, { waitingCalls: 5 });
  onTestFinished(() => limited.close());
  await limited.health.verify(() => {});
  const requests = [..."abbcdefg"].map((key) => callRequest({ key }));
  // Lua cannot read a lone surrogate, so this one request fails.
  requests.splice(3, 0, callRequest({ key: "\ud83d" }));
  await redis.client.config("RESETSTAT");
  const claims = await Promise.allSettled(requests.map((request) => limited.calls.claim(request)));

  expect(await redis.client.info("commandstats")).toContain("cmdstat_time:calls=2,");
  expect(claims.map(({ value }) => value?.code ?? value?.outcome ?? "failed").join(" ")).toBe(
    "created created attached failed created created created too_many_calls too_many_calls",
  );
  const { items } = await store.calls.history(TENANT, {}, { limit: 10, offset: 0 });
  expect(items.map((entry) => entry.idempotency_key).join("")).toBe("edcba");
});

test("a deferred call that nobody starts is released after a minute, and its key is free", async () => {
  await redis.client.flushall();
  const deferred = () => callRequest({ key: "unstarted", asynchronous: true, defer: true });
  const request = deferred();
  await store.calls.claim(request);
  const [recordKey, deadline] = [`${PREFIX}call:${request.id}`, `call ${request.id}`];
  const record = JSON.parse(await redis.client.get(recordKey));
  const dueAt = Number(await redis.client.zscore(`${PREFIX}deadlines`, deadline));
  expect([dueAt, record.queue_deadline]).toEqual(Array(2).fill(record.created_at + 60_000));

  // Redis's clock cannot be put forward, so both are put back.
  await redis.client.set(recordKey, JSON.stringify({ ...record, queue_deadline: dueAt - 60_000 }));
  await redis.client.zadd(`${PREFIX}deadlines`, dueAt - 60_000, deadline);
  await store.sweeper.runOnce();
  expect(await store.calls.read(TENANT, request.id)).toMatchObject({
    state: "released",
    releasedBecause: "queue_timeout",
  });
  expect((await store.calls.claim(deferred())).outcome).toBe("created");
});

test("a caller who leaves does not put off a lost call's answer", async () => {
  await redis.client.flushall();
  const call = await startedCall(await createSession(store, "lost"), 2);
  await store.fleet.retire("wrk_1");
  await store.calls.leave(call.id, call.id);
  await store.sweeper.runOnce();
  expect(String((await store.calls.read(TENANT, call.id)).answer)).toContain("worker_lost");
});

test("a call and a sweep take no more commands when ten times as much is stored", async () => {
  for (const { usual, tenfold } of await compareScales(
    { sessions: 20, keys: 40, waitingCallers: 10 },
    3,
  ))
    expect(tenfold.commands / usual.commands).toBeCloseTo(1, 1);
});
