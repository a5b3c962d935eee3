import { execFileSync } from "node:child_process";
import { afterEach, beforeEach, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

const LEASE_MS = 2500;

let site, stack;

beforeEach(async () => {
  site = await startSite();
});
afterEach(async () => {
  site.close();
  await stack.stop();
});

const fleet = async () => (await stack.api.as("admin").get("/workers")).body;
const metric = async (name) =>
  Number(
    (await stack.api.as("admin").get("/metrics")).text
      .split("\n")
      .find((line) => line.startsWith(`${name} `))
      ?.split(" ")[1],
  );

/** The processes on this machine that bear a title. */
function countTitled(title) {
  return execFileSync("ps", ["-A", "-o", "args="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.startsWith(title)).length;
}

test.each(["SIGKILL", "SIGSTOP"])(
  "after %s of a worker in mid-call, the code is stopped and never run again",
  async (signal) => {
    stack = await startStack({ workers: 2, settings: { LEASE_MS } });
    const { api } = stack;
    const session = await api.session();
    const title = `spin-${site.port}`;
    const code = `process.title = "${title}"; await fetch("${site.url}/run"); for (;;) {}`;
    const pending = api.execute(session, code, {}, { key: "lost" });
    await site.seen("/run");
    const queued = api.execute(session, `await fetch("${site.url}/queued")`);
    await expect.poll(async () => (await api.get("/calls?state=queued")).body).toHaveLength(1);
    const { pid, worker_id } = (await fleet()).find(({ running_calls }) => running_calls === 1);
    const victim = stack.workers.find((worker) => worker.pid === pid);
    expect(countTitled(title)).toBe(1);

    victim.signal(signal);
    const lostAt = performance.now();
    const answer = await pending;
    expect(performance.now() - lostAt).toBeLessThan(LEASE_MS + 3000);
    expect(countTitled(title)).toBe(0);
    expect(answer.body).toMatchObject({
      error_code: "worker_lost",
      dispatched: "unknown",
      durability: "unknown",
      generation: 1,
    });
    expect(await queued).toMatchObject({
      status: 412,
      body: { code: "session_restarted", dispatched: "no" },
    });
    expect(await api.run(session, "return 1")).toMatchObject({
      result: 1,
      restored: true,
      generation: 2,
    });

    if (signal === "SIGSTOP") {
      victim.signal("SIGCONT");
      await expect
        .poll(async () => (await fleet()).filter((worker) => worker.pid === pid))
        .toHaveLength(1);
      expect((await fleet()).map((worker) => worker.worker_id)).not.toContain(worker_id);
      expect(await api.run(session, "return 1")).toMatchObject({ generation: 2 });
    }
    expect((await api.execute(session, code, {}, { key: "lost" })).text).toBe(answer.text);
    expect([site.count("/run"), site.count("/queued")]).toEqual([1, 0]);
    await expect.poll(() => stack.redis.client.keys(`*${worker_id}*`)).toEqual([]);
  },
);

test("replacing every API node and worker under load cancels no call and runs none twice", async () => {
  stack = await startStack({ apis: 2, workers: 2, settings: { SLOTS: 3 } });
  const sessions = await Promise.all(
    [0, 1, 2].map(() => stack.api.session({ on_restart: "continue" })),
  );
  const answers = [];
  let sent = 0;
  let isLoaded = true;

  async function load(session) {
    while (isLoaded) {
      const key = `call-${sent++}`;
      const code = `await fetch("${site.url}/${key}"); await new Promise((done) => setTimeout(done, 50))`;
      for (let attempt = sent; ; attempt++) {
        const api = stack.apis[attempt % stack.apis.length];
        const response = await api.execute(session, code, {}, { key }).catch(() => undefined);
        if (!response || response.body.code === "draining") continue;
        answers.push([key, response.status, response.body.success]);
        break;
      }
    }
  }
  async function moreAnswers() {
    const before = answers.length;
    await expect.poll(() => answers.length).toBeGreaterThan(before + 12);
  }

  const callers = [...sessions, ...sessions].map(load);
  for (const [nodes, add] of [
    [stack.apis, stack.addApi],
    [stack.workers, stack.addWorker],
  ]) {
    for (const old of [...nodes]) {
      await moreAnswers();
      await add();
      expect(await old.kill("SIGTERM")).toBe(0);
      nodes.shift();
    }
  }
  await moreAnswers();
  isLoaded = false;
  await Promise.all(callers);

  expect(answers).toHaveLength(sent);
  expect(
    answers.filter(
      ([key, status, success]) => status !== 200 || !success || site.count(`/${key}`) !== 1,
    ),
  ).toEqual([]);
}, 120_000);

test("a draining replica lets unkeyed callers finish and holds keyed calls; a draining worker finishes its calls", async () => {
  stack = await startStack({ apis: 2, settings: { GRACE_MS: 1 } });
  const [old, other] = stack.apis;
  const [worker] = stack.workers;
  const session = await old.session();
  const gated = (name) => `await fetch("${site.url}/gate/${name}")`;
  const unkeyed = old.run(session, gated("unkeyed"));
  const keyed = old.execute(session, gated("keyed"), { executor: "side" }, { key: "held" });
  await Promise.all([site.seen("/gate/unkeyed"), site.seen("/gate/keyed")]);

  old.signal("SIGTERM");
  const sentAway = await keyed;
  expect([sentAway.status, sentAway.body.code, sentAway.headers.get("retry-after")]).toEqual([
    503,
    "draining",
    "1",
  ]);
  expect((await fetch(`${old.url}/readyz`)).status).toBe(503);
  worker.signal("SIGTERM");
  await expect
    .poll(async () => (await other.as("admin").get("/workers")).body[0].state)
    .toBe("draining");
  expect((await fetch(`${worker.url}/readyz`)).status).toBe(503);

  site.open("unkeyed");
  expect([(await unkeyed).success, await old.exited]).toEqual([true, 0]);
  site.open("keyed");
  expect(
    (await other.run(session, gated("keyed"), { executor: "side" }, { key: "held" })).success,
  ).toBe(true);
  expect([await worker.exited, site.count("/gate/keyed")]).toEqual([0, 1]);
  expect((await other.execute(session, "return 1")).body.code).toBe("session_restarted");
});

test("a call sent while no worker exists is answered once one starts, and that worker exits by itself", async () => {
  stack = await startStack({ workers: 0 });
  const session = await stack.api.session({ sleep_after_seconds: 1 });
  expect(await metric("onetake_slots_wanted")).toBe(0);
  const calls = [
    stack.api.run(session, "return 1"),
    stack.api.run(session, "return 1"),
    stack.api.call("/execute", { code: "return 1" }),
  ];
  await expect.poll(() => metric("onetake_queue_depth")).toBe(3);
  expect(await metric("onetake_slots_wanted")).toBe(2);

  const worker = await stack.addWorker({ IDLE_EXIT_SEC: 1 });
  expect(await (await fetch(`${worker.url}/metrics`)).text()).toContain(
    "onetake_worker_slots_in_use",
  );
  expect((await Promise.all(calls)).map(({ result }) => result)).toEqual([1, 1, 1]);
  expect(await worker.exited).toBe(0);
  expect([await fleet(), await metric("onetake_slots_wanted")]).toEqual([[], 0]);
  expect(await metric('onetake_calls_total{kind="execute",outcome="success"}')).toBe(3);
  expect(await metric("onetake_queue_wait_seconds_count")).toBe(3);
});

test("behind one tenant's 5,000 queued calls, another's start as soon as a slot frees", async () => {
  stack = await startStack({ settings: { SLOTS: 1 } });
  const [acme, globex] = [stack.api, stack.api.as("globex")];
  const queue = (api, path, options = { async: true }) =>
    api.post("/execute", { code: `await fetch("${site.url}${path}")` }, options);
  await queue(acme, "/gate/first");
  await site.seen("/gate/first");
  for (let round = 0; round < 100; round++)
    await Promise.all(Array.from({ length: 50 }, () => queue(acme, "/acme")));
  for (let index = 0; index < 2; index++) await queue(globex, "/globex");
  const waiting = queue(acme, "/waiting", {});
  await expect.poll(() => metric("onetake_slots_wanted")).toBe(5004);

  site.open("first");
  await Promise.all([waiting, site.seen("/acme", 2)]);
  expect(site.requests.slice(1, 6).map(({ path }) => path)).toEqual([
    "/waiting",
    "/globex",
    "/acme",
    "/globex",
    "/acme",
  ]);
}, 120_000);
