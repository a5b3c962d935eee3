import { afterEach, beforeEach, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { PREFIX, startStack } from "./fixtures/stack.ts";

let site, stack;

beforeEach(async () => {
  site = await startSite();
});
afterEach(async () => {
  site.close();
  await stack.stop();
});

function expectRefusal({ status, headers, body }, code, setting) {
  expect([status, body.code, body.dispatched, body.details.setting]).toEqual([
    429,
    code,
    "no",
    setting,
  ]);
  expect(Number(headers.get("retry-after"))).toSatisfy((seconds) => seconds >= 1 && seconds <= 8);
}

test("each cap on a tenant is a 429 that names its setting, and touches no other tenant", async () => {
  const settings = {
    MAX_ASYNC_CALLS: 3,
    MAX_WAITING_CALLS: 1,
    MAX_SESSION_CELLS: 1,
    MAX_KEYS: 2,
    MAX_SESSIONS: 1,
  };
  stack = await startStack({ workers: 0, settings });
  const { api } = stack;
  const queue = (key, caller = api) => caller.post("/execute", { code: "1" }, { key, async: true });

  const session = await api.session();
  expectRefusal(await api.post("/browsers"), "too_many_sessions", "ONETAKE_MAX_SESSIONS");

  const cell = (body) => api.post(`/browsers/${session}/repl`, body, { async: true });
  await cell({ code: "1" });
  expectRefusal(await cell({ code: "2" }), "too_many_calls", "ONETAKE_MAX_SESSION_CELLS");
  await api.call(`/calls/${(await cell({ reset: true })).body.call_id}/cancel`);

  const [first] = [await queue("a"), await queue("b")];
  expectRefusal(await queue("c"), "too_many_keys", "ONETAKE_MAX_KEYS");
  await api.call(`/calls/${first.body.call_id}/cancel`);
  expect([(await queue("c")).status, (await queue()).status]).toEqual([202, 202]);
  expectRefusal(await queue(), "too_many_calls", "ONETAKE_MAX_ASYNC_CALLS");
  expect([(await queue("c")).status, (await queue("c", api.as("globex"))).status]).toEqual([
    202, 202,
  ]);

  const waiting = api.execute(session, "1");
  await expect.poll(async () => (await api.get(`/browsers/${session}`)).body.pending_calls).toBe(1);
  expectRefusal(
    await api.post("/execute", { code: "1" }),
    "too_many_calls",
    "ONETAKE_MAX_WAITING_CALLS",
  );
  await api.delete(`/browsers/${session}`);
  expect((await waiting).status).toBe(404);
});

test("delivered answers make room, oldest first; unread ones hold asynchronous calls back", async () => {
  stack = await startStack({ settings: { MAX_ANSWER_BYTES: 100_000 } });
  const { api } = stack;
  const session = await api.session();
  const large = (key, options, path = `/${key}`) =>
    api.execute(
      session,
      `await fetch("${site.url}${path}"); return "x".repeat(40_000)`,
      {},
      { key, ...options },
    );

  for (const key of ["a", "b", "c"]) await large(key);
  await expect
    .poll(async () => (await large("a")).body)
    .toMatchObject({ code: "result_expired", dispatched: "yes" });
  expect([(await large("c")).status, site.count("/a")]).toEqual([200, 1]);

  const unread = [(await large("d", { async: true }, "/gate/d")).body.call_id];
  for (const key of ["e", "f", "held"])
    unread.push((await large(key, { async: true })).body.call_id);
  site.open("d");
  await expect
    .poll(async () => (await api.get("/calls?idempotency_key=f")).body[0].state)
    .toBe("settled");
  expectRefusal(await large("g", { async: true }), "storage_full", "ONETAKE_MAX_ANSWER_BYTES");
  expect((await api.run(session, "return 1", { executor: "side" })).result).toBe(1);
  expect(site.count("/held")).toBe(0);

  for (const id of unread)
    expect((await api.get(`/calls/${id}?wait=30`)).body.response.result).toHaveLength(40_000);
});

test("once retention has passed, Redis holds nothing of a finished call, a deleted session or a dead worker", async () => {
  stack = await startStack({ settings: { MAX_KEY_AGE_SEC: 2, LEASE_MS: 2500 } });
  const { api, redis } = stack;
  const session = (await api.call("/browsers", { name: "gone" }, { key: "create" })).name;
  const once = () => api.run(session, `await fetch("${site.url}/once")`, {}, { key: "once" });
  await once();
  await api.put(`/browsers/${session}/files/in.txt`, "in");
  await api.run(
    session,
    `await page.goto("${site.url}"); await context.addCookies([{ name: "a", value: "b", url: "${site.url}" }]); return "x".repeat(1e6)`,
  );
  await api.call(`/browsers/${session}/batch`, { steps: [{ action: "screenshot" }] });
  await api.call(
    "/execute",
    { code: "await page.screenshot({ path: 'out.png' })" },
    { key: "throwaway" },
  );
  await api.post("/execute", { code: "1" }, { key: "throwaway" });
  await api.call(
    `/calls/${(await api.execute(session, "1", { defer: true }, { key: "deferred" })).body.call_id}/cancel`,
  );
  await expect.poll(async () => (await once()) && site.count("/once"), { interval: 250 }).toBe(2);

  const lost = api.run(session, `await fetch("${site.url}/never")`, {}, { key: "lost" });
  await site.seen("/never");
  await stack.workers[0].kill();
  expect((await lost).error_code).toBe("worker_lost");
  await api.delete(`/browsers/${session}`);

  const ofTheFleet = /^(clock|fleet|last-turns|jobs:shared:(meta|id|events|marker|stalled-check))$/;
  const leftovers = async () =>
    (await redis.client.keys("*"))
      .map((key) => key.slice(PREFIX.length))
      .filter((key) => !ofTheFleet.test(key));
  await expect.poll(leftovers).toEqual([]);
});
