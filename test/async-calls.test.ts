import { afterAll, beforeAll, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { PREFIX, startStack } from "./fixtures/stack.ts";

let site, stack, one, two, session;

beforeAll(async () => {
  site = await startSite();
  stack = await startStack({ apis: 2, settings: { GRACE_MS: 300, SLOTS: 3 } });
  [one, two] = stack.apis;
  session = await one.session({ name: "shared" });
});
afterAll(async () => {
  site.close();
  await stack.stop();
});

const visit = (path) => `await fetch("${site.url}${path}"); return "${path}"`;
const cell = (api, body, options) => api.post(`/browsers/${session}/repl`, body, options);

test("an asynchronous call needs no caller, and a repeat is answered in its own way", async () => {
  const code = `await new Promise((done) => setTimeout(done, 1000)); ${visit("/async")}`;
  const accepted = await one.execute(session, code, {}, { key: "async", async: true });
  expect([accepted.status, accepted.body.state]).toEqual([202, "queued"]);
  const { body } = await two.get(`${accepted.headers.get("location")}?wait=30`);
  expect(body).toMatchObject({ state: "settled", response: { success: true, result: "/async" } });

  expect((await two.execute(session, code, {}, { key: "async" })).body).toEqual(body.response);
  const again = await two.execute(session, code, {}, { key: "async", async: true });
  expect([again.status, again.body]).toEqual([202, { call_id: body.call_id, state: "settled" }]);
  expect(site.count("/async")).toBe(1);
});

test("a deferred call joins its lane only at its start", async () => {
  const { call_id, state } = (
    await one.execute(session, visit("/deferred"), { defer: true }, { key: "deferred" })
  ).body;
  await one.run(session, "return 1");
  expect([
    state,
    (await two.get(`/calls/${call_id}?wait=0.1`)).body.state,
    site.count("/deferred"),
  ]).toEqual(["deferred", "deferred", 0]);

  const impatient = await two.execute(
    session,
    visit("/deferred"),
    { queue_timeout_sec: 0.1 },
    { key: "deferred" },
  );
  expect(impatient).toMatchObject({
    status: 503,
    body: { code: "queue_timeout", dispatched: "unknown" },
  });

  expect((await two.post(`/calls/${call_id}/start`)).status).toBe(202);
  expect((await one.post(`/calls/${call_id}/start`)).status).toBe(200);
  expect((await one.get(`/calls/${call_id}?wait=30`)).body.response.result).toBe("/deferred");
  expect(site.count("/deferred")).toBe(1);
});

test("a caller keeps its queue_timeout_sec when its key is repeated asynchronously", async () => {
  const blocker = one.run(session, visit("/gate/ahead"));
  await site.seen("/gate/ahead");
  const send = (fields, options?) =>
    one.execute(session, visit("/behind"), fields, { key: "behind", ...options });
  const first = send({ queue_timeout_sec: 2 });
  await expect
    .poll(async () => (await two.get("/calls?idempotency_key=behind")).body)
    .toHaveLength(1);
  await send({}, { async: true });
  expect((await first).body).toMatchObject({ code: "queue_timeout", dispatched: "unknown" });

  site.open("ahead");
  await blocker;
  expect([(await send({})).body.success, site.count("/behind")]).toEqual([true, 1]);
});

test("a call that was deferred for a browser that is lost does not run on the next", async () => {
  const own = await one.session();
  const { call_id } = (await one.execute(own, visit("/stale"), { defer: true })).body;
  const close = `await (await browser.newBrowserCDPSession()).send("Browser.close"); await new Promise(() => {})`;
  expect((await one.run(own, close)).error_code).toBe("browser_crashed");
  expect((await two.post(`/calls/${call_id}/start`)).body).toMatchObject({
    code: "call_released",
    details: { because: "session_restarted" },
  });
  await one.delete(`/browsers/${own}`);
});

test("a cancel from any replica releases what has not started and stops what has", async () => {
  const running = one.run(session, visit("/gate/cancel"), {}, { key: "running" });
  await site.seen("/gate/cancel");
  const queued = one.execute(session, visit("/cancelled"), {}, { key: "queued" });
  const deferred = (await one.execute(session, visit("/cancelled"), { defer: true })).body.call_id;
  await expect.poll(async () => (await two.get("/calls?state=queued")).body).toHaveLength(1);
  const cancel = async (key) =>
    two.call(`/calls/${(await two.get(`/calls?idempotency_key=${key}`)).body[0].call_id}/cancel`);

  expect(await cancel("queued")).toMatchObject({ state: "released", error: { code: "cancelled" } });
  expect(await queued).toMatchObject({
    status: 409,
    body: { code: "cancelled", dispatched: "no" },
  });
  await two.call(`/calls/${deferred}/cancel`);
  expect(await two.post(`/calls/${deferred}/start`)).toMatchObject({
    status: 409,
    body: { code: "call_released" },
  });
  await cancel("running");
  expect(await running).toMatchObject({ error_code: "cancelled", dispatched: "unknown" });
  expect([(await one.run(session, "return 1")).result, site.count("/cancelled")]).toEqual([1, 0]);
});

test("deleting a call drops its answer and keeps its key used", async () => {
  const { call_id } = await one.run(session, visit("/dropped"), {}, { key: "dropped" });
  expect((await two.delete(`/calls/${call_id}`)).status).toBe(204);
  const retry = await one.execute(session, visit("/dropped"), {}, { key: "dropped" });
  expect([retry.status, retry.body.code, retry.body.dispatched]).toEqual([
    410,
    "result_expired",
    "yes",
  ]);
  expect((await one.get(`/calls/${call_id}`)).body).toMatchObject({
    state: "settled",
    error: { code: "result_expired" },
  });
  expect(site.count("/dropped")).toBe(1);
});

test("history is newest first, with every attempt", async () => {
  await one.run(
    session,
    "throw new Error('again')",
    { retries: 2, retry_delay_ms: 0 },
    { key: "history" },
  );
  await one.call("/execute", { code: "return 1" });
  const [newest, retried] = (await two.get("/calls?limit=2&state=&idempotency_key=")).body;
  expect(newest).toMatchObject({ kind: "execute", success: true });
  expect(retried).toMatchObject({
    idempotency_key: "history",
    session_name: session,
    durability: "none",
    error_code: "exception",
  });
  expect(retried.attempts).toEqual(
    Array(3).fill(
      expect.objectContaining({ success: false, error: expect.stringContaining("again") }),
    ),
  );
  expect((await two.get(`/calls?session=${retried.session_id}&limit=1`)).body).toEqual([retried]);
});

test("a hung cell is reset within 2 s, and a retry of that reset kills no later cell", async () => {
  const hung = cell(one, { code: `await fetch("${site.url}/hung"); for (;;) {}` });
  await site.seen("/hung");
  const askedAt = performance.now();
  const reset = cell(two, { reset: true }, { key: "reset" });
  expect((await hung).body).toMatchObject({ error_code: "cancelled", repl_terminated: true });
  expect(performance.now() - askedAt).toBeLessThan(2000);
  expect((await reset).body.success).toBe(true);

  const later = cell(one, { code: `await fetch("${site.url}/gate/later"); 7` });
  await site.seen("/gate/later");
  expect((await cell(one, { reset: true }, { key: "reset" })).text).toBe((await reset).text);
  site.open("later");
  expect((await later).body).toMatchObject({ success: true, result: 7 });
});

test("an abandoned hung cell is ended after the grace period", async () => {
  const controller = new AbortController();
  const body = { code: `await fetch("${site.url}/left"); for (;;) {}` };
  const left = cell(one, body, { key: "left", signal: controller.signal }).catch(() => "left");
  await site.seen("/left");
  controller.abort();
  expect([await left, (await cell(two, { code: "1 + 1" })).body.result]).toEqual(["left", 2]);
  expect((await cell(two, body, { key: "left" })).body.error_code).toBe("cancelled");
});

test("two tenants with one session name and one key never meet", async () => {
  const globex = two.as("globex");
  await globex.session({ name: session });
  const code = `await page.goto("${site.url}/tenants"); return page.evaluate((who) => (localStorage.who ??= who), args)`;
  const ours = await one.run(session, code, { args: "acme" }, { key: "same" });
  const theirs = await globex.run(session, code, { args: "globex" }, { key: "same" });
  expect([ours.result, theirs.result]).toEqual(["acme", "globex"]);

  for (const [method, path] of [
    ["GET", `/browsers/${ours.session_id}`],
    ["DELETE", `/browsers/${ours.session_id}`],
    ["GET", `/browsers/${ours.session_id}/state`],
    ["GET", `/calls/${ours.call_id}`],
    ["POST", `/calls/${ours.call_id}/cancel`],
    ["POST", `/calls/${ours.call_id}/start`],
    ["DELETE", `/calls/${ours.call_id}`],
  ]) {
    expect([method, path, (await globex.send(method, path)).status]).toEqual([method, path, 404]);
  }
  expect(
    (await globex.execute(ours.session_id, code, { args: "acme" }, { key: "same" })).status,
  ).toBe(404);
  expect((await globex.get("/calls")).body.map(({ call_id }) => call_id)).toEqual([theirs.call_id]);
});

test("the file of a deleted call is not found", async () => {
  const code = `(await import("node:fs")).writeFileSync("a.txt", "a")`;
  const { call_id, files } = await one.call("/execute", { code });
  await one.delete(`/calls/${call_id}`);
  expect((await one.get(files[0].url)).body.code).toBe("file_not_found");
});

test("an answer counts as read after a GET, and not after a HEAD", async () => {
  const ids = [];
  for (const method of ["HEAD", "GET"]) {
    ids.push((await one.execute(session, "return 1", {}, { async: true })).body.call_id);
    const headers = { authorization: `Bearer ${one.apiKey}` };
    await (await fetch(`${one.url}/calls/${ids.at(-1)}?wait=30`, { method, headers })).text();
  }
  const delivered = () => stack.redis.client.zrange(`${PREFIX}tenant:acme:delivered`, 0, -1);
  await expect.poll(delivered).toContain(ids[1]);
  expect(await delivered()).not.toContain(ids[0]);
});
