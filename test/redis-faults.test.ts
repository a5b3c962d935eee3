import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { DURABLE_REDIS } from "./chaos/cluster.ts";
import { startFaultProxy } from "./chaos/fault-proxy.ts";
import { callerOf } from "./fixtures/caller.ts";
import { descendantsOf } from "./fixtures/process-tree.ts";
import { selfSignedCertificate } from "./fixtures/proxies.ts";
import { freePort, startRedisProcess } from "./fixtures/redis.ts";
import { startSite } from "./fixtures/site.ts";
import { KEYS, startStack } from "./fixtures/stack.ts";

let site;
const hangUps = [];

beforeAll(async () => {
  site = await startSite({ "/endless": (_, response) => hangUps.push(once(response, "close")) });
});
afterAll(() => site.close());

const visit = (path) => `await fetch("${site.url}${path}"); return Math.random()`;

test("no queued call starts on a browser that died while an answer waited for Redis", async () => {
  const redis = await startRedisProcess(DURABLE_REDIS);
  const stack = await startStack({ redis, settings: { LEASE_MS: 20_000 } });
  onTestFinished(() => stack.stop());
  const { api, dataDir, workers } = stack;
  const session = await api.session({ on_restart: "continue" });
  const execute = (path, options) =>
    api.execute(session, visit(path), {}, { key: path, ...options });
  // The watchdog's note for each sandbox, which is odd while a call runs.
  const areBusy = () =>
    readdirSync(dataDir, { recursive: true })
      .filter((path) => path.endsWith("activity"))
      .map((path) => readFileSync(join(dataDir, path)).readDoubleLE() % 2 === 1);

  await execute("/gate/ends-unheard", { async: true });
  await site.seen("/gate/ends-unheard");
  await execute("/follower", { async: true });
  await redis.kill();
  site.open("ends-unheard");
  await expect.poll(areBusy).toEqual([false]);
  const supervisor = descendantsOf(workers[0].pid).findLast(({ command }) =>
    command.endsWith("supervisor.js"),
  );
  process.kill(supervisor.pid, "SIGKILL");
  await expect.poll(areBusy).toEqual([]);
  await redis.start();

  await expect.poll(async () => (await api.get("/readyz")).status).toBe(200);
  expect((await execute("/gate/ends-unheard")).body).toMatchObject({
    success: true,
    generation: 1,
  });
  expect((await execute("/follower")).body).toMatchObject({ success: true, generation: 2 });
  expect(site.count("/follower")).toBe(1);
});

describe("a Redis in trouble", () => {
  let redis, stack, api, session;

  beforeAll(async () => {
    redis = await startRedisProcess(DURABLE_REDIS);
    stack = await startStack({ redis, settings: { LEASE_MS: 4000, GRACE_MS: 1000 } });
    api = stack.api;
    session = await api.session({ on_restart: "continue" });
  });
  afterAll(() => stack.stop());

  const execute = (path, options) =>
    api.execute(session, visit(path), {}, { key: path, ...options });
  const readiness = async () => (await api.get("/readyz")).status;
  const workerIds = async () =>
    (await api.as("admin").get("/workers")).body.map((each) => each.worker_id);

  test("for less than the lease costs a running call nothing", async () => {
    const running = execute("/gate/short");
    await site.seen("/gate/short");
    await redis.kill();
    site.open("short");
    await expect.poll(readiness).toBe(503);
    await redis.start();

    const { body, text } = await running;
    expect(body).toMatchObject({ success: true, generation: 1 });
    expect((await execute("/gate/short")).text).toBe(text);
    expect(site.count("/gate/short")).toBe(1);
  });

  test("for longer than the lease stops running code, and nothing else", async () => {
    const idle = await api.session();
    await api.run(idle, `await page.setContent("<title>unsaved</title>")`);
    const workers = await workerIds();
    const running = execute("/endless");
    await site.seen("/endless");
    await execute("/queued", { async: true });
    await redis.kill();

    await hangUps[0];
    const refused = await running;
    expect(refused.status).toBe(503);
    expect(refused.body).toMatchObject({ code: "store_unavailable", dispatched: "unknown" });
    await redis.start();
    await expect.poll(readiness).toBe(200);

    const { body } = await execute("/endless");
    expect(body).toMatchObject({ error_code: "worker_lost", dispatched: "unknown" });
    expect((await execute("/queued")).body.success).toBe(true);
    expect([site.count("/endless"), site.count("/queued")]).toEqual([1, 1]);
    expect(await api.run(idle, "return page.title()")).toMatchObject({
      result: "unsaved",
      generation: 1,
    });
    expect(await workerIds()).toEqual(workers);
  });

  test("at maxmemory refuses new calls, and sees the admitted ones through", async () => {
    const code = `await fetch("${site.url}/gate/full");
      await context.addCookies([{ name: "kept", value: "1", url: "${site.url}" }])`;
    const send = () => api.run(session, code, {}, { key: "full" });
    const running = send();
    await site.seen("/gate/full");
    await execute("/behind", { async: true });
    const deferred = await api.post("/execute", { code: visit("/deferred"), defer: true });
    const probe = () => api.post("/browsers", {});

    await redis.client.config("SET", "maxmemory", "1");
    onTestFinished(() => redis.client.config("SET", "maxmemory", "0"));
    await expect.poll(async () => (await probe()).status).toBe(429);
    expect((await execute("/refused")).body).toMatchObject({
      code: "storage_full",
      dispatched: "no",
    });
    const retry = send();
    site.open("full");
    expect(await running).toMatchObject({ success: true, durability: "queued" });
    expect(await retry).toEqual(await running);
    expect((await execute("/behind")).body.success).toBe(true);
    expect((await api.post(`/calls/${deferred.body.call_id}/start`)).status).toBe(202);

    await redis.client.config("SET", "maxmemory", "0");
    await expect.poll(async () => (await execute("/refused")).status).toBe(200);
    await expect
      .poll(async () => (await api.get(`/browsers/${session}/state`)).text)
      .toContain("kept");
    await site.seen("/deferred");
    expect(["/gate/full", "/behind", "/refused"].map(site.count)).toEqual([1, 1, 1]);
  });

  test("that is slow to take a call still gives its caller the answer", async () => {
    const proxy = await startFaultProxy(redis.port);
    onTestFinished(proxy.close);
    const distant = await stack.addApi({ REDIS_URL: proxy.url });
    // A large call has a connection to itself, so the node's other commands overtake it.
    proxy.delayLargeCommands(2500);
    const { status, body } = await distant.execute(
      session,
      `${visit("/large")} // ${"x".repeat(100_000)}`,
    );
    expect([status, body.success]).toEqual([200, true]);
  });

  test("that goes away under a cancel leaves its caller free to send it again", async () => {
    const proxy = await startFaultProxy(redis.port);
    const distant = await stack.addApi({ REDIS_URL: proxy.url });
    const { call_id } = (await api.execute(session, "return 1", { defer: true })).body;
    void proxy.delayReplies(10_000);
    const cancel = distant.post(`/calls/${call_id}/cancel`);
    await api.get(`/calls/${call_id}?wait=30`);
    proxy.close();
    const { status, body, headers } = await cancel;
    expect([status, body.dispatched, headers.get("x-should-retry")]).toEqual([
      503,
      "unknown",
      null,
    ]);
    await stack.apis.pop().kill();
  });

  test("that begins to evict is not used until it stops", async () => {
    await redis.client.config("SET", "maxmemory-policy", "allkeys-lru");
    await expect.poll(readiness).toBe(503);
    expect((await execute("/evicting")).body.code).toBe("store_unavailable");
    expect(api.log()).toContain("noeviction");
    await redis.client.config("SET", "maxmemory-policy", "noeviction");
    await expect.poll(async () => (await execute("/evicting")).status).toBe(200);
  });
});

async function emptyStack(flags) {
  const stack = await startStack({ redis: await startRedisProcess(flags), apis: 0, workers: 0 });
  onTestFinished(stack.stop);
  return stack;
}

test("no node starts on a Redis that may evict", async () => {
  const stack = await emptyStack(["--maxmemory-policy", "volatile-lru"]);
  for (const node of [stack.spawn("api"), stack.spawn("worker")]) {
    expect(await node.exited).toBeGreaterThan(0);
    await expect.poll(node.log).toContain("set maxmemory-policy to noeviction");
  }
});

test("a password and TLS work, and a wrong password or an unknown certificate does not", async () => {
  const folder = mkdtempSync(join(tmpdir(), "onetake-tls-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const pem = join(folder, "redis.pem");
  writeFileSync(pem, selfSignedCertificate().key);
  const [port, password] = [await freePort(), "p@ss:word/#1"];
  const tls = ["--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", pem];
  const stack = await emptyStack([...tls, "--tls-auth-clients", "no", "--requirepass", password]);
  const spawn = (role, secret, env = { NODE_EXTRA_CA_CERTS: pem }) =>
    stack.spawn(
      role,
      { REDIS_URL: `rediss://:${encodeURIComponent(secret)}@localhost:${port}` },
      { env },
    );

  const [api] = await Promise.all(["api", "worker"].map((role) => spawn(role, password).ready()));
  const answer = await callerOf(api.url, KEYS.acme).call("/execute", { code: "return 6 * 7" });
  expect(answer.result).toBe(42);

  const [wrong, distrusting] = [spawn("api", "not-the-password"), spawn("api", password, {})];
  expect(await wrong.exited).toBeGreaterThan(0);
  await expect.poll(wrong.log).toContain("Redis refused the login");
  expect((await distrusting.logged("Waiting for Redis")).err.message).toContain("certificate");
  for (const secret of [password, encodeURIComponent(password), "not-the-password"])
    expect(stack.log()).not.toContain(secret);
});
