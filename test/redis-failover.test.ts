import { sleep } from "@onetake/deadline";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startSentinelGroup } from "./fixtures/sentinel.ts";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

let site, group, stack, api, session;

beforeAll(async () => {
  site = await startSite();
  group = await startSentinelGroup();
  stack = await startStack({ redis: group, settings: group.settings });
  api = stack.api;
  session = await api.session();
});
afterAll(async () => {
  site.close();
  await stack.stop();
});

const visit = (path) => `await fetch("${site.url}${path}"); return Math.random()`;
const execute = (path, options) => api.execute(session, visit(path), {}, { key: path, ...options });
const stateOf = async ({ body }) => (await api.get(`/calls/${body.call_id}`)).body.state;

async function retried(path) {
  let response;
  await expect
    .poll(async () => {
      response = await execute(path);
      return response.status;
    })
    .toBe(200);
  return response;
}

/** Runs `act` while no replica acknowledges anything. */
async function withoutReplicas(act) {
  const master = await group.master();
  const replicas = group.servers.filter((server) => server !== master);
  for (const replica of replicas) replica.signal("SIGSTOP");
  try {
    return await act();
  } finally {
    for (const replica of replicas) replica.signal("SIGCONT");
  }
}

test("code reaches no server of the group, though loopback is allowed", async () => {
  const ports = [...group.servers, ...group.sentinels].map(({ port }) => port);
  const code = `for (const port of args) await fetch("http://127.0.0.1:" + port).catch(() => {})`;
  const denied = async () => {
    const { stderr } = await api.run(session, code, { args: ports });
    return ports.filter((port) => stderr.includes(`denied to 127.0.0.1:${port}`));
  };
  await expect.poll(denied, { interval: 500 }).toEqual(ports);
});

test("a failover runs nothing twice, and loses no running or queued call", async () => {
  const before = await execute("/before");
  const running = execute("/gate/running");
  await site.seen("/gate/running");
  await execute("/queued", { async: true });
  const old = await group.master();
  await old.kill();
  await expect.poll(async () => (await group.master()).port).not.toBe(old.port);
  site.open("running");

  const answers = await Promise.all(["/gate/running", "/queued", "/after"].map(retried));
  expect(answers.map(({ body }) => [body.success, body.generation])).toEqual(
    Array(3).fill([true, 1]),
  );
  expect((await execute("/before")).text).toBe(before.text);
  expect([200, 503]).toContain((await running).status);
  expect(["/before", "/gate/running", "/queued", "/after"].map(site.count)).toEqual([1, 1, 1, 1]);
});

test("a start waits for a replica that is two seconds late", async () => {
  await withoutReplicas(async () => {
    const accepted = await execute("/late", { async: true });
    await expect.poll(() => stateOf(accepted)).toBe("running");
    await sleep(2000);
    expect(site.count("/late")).toBe(0);
  });
  expect((await execute("/late")).body.success).toBe(true);
  expect(site.count("/late")).toBe(1);
});

test("a file is not called saved until a replica has it", async () => {
  const code = `await fetch("${site.url}/gate/file");
    await (await import("node:fs/promises")).writeFile("a.txt", "kept")`;
  const writing = api.run(session, code);
  await Promise.race([site.seen("/gate/file"), writing]);
  const answer = await withoutReplicas(() => {
    site.open("file");
    return writing;
  });
  expect(answer).toMatchObject({ success: true, durability: "queued" });
});

test("an upload or a deletion that no replica confirms is refused", async () => {
  const path = `/browsers/${session}/files`;
  const upload = (name) => api.put(`${path}/${name}`, Buffer.from(name));
  await expect.poll(async () => (await upload("old.txt")).status).toBe(200);
  const refused = await withoutReplicas(() =>
    Promise.all([upload("new.txt"), api.delete(`${path}/old.txt`)]),
  );
  expect(refused.map(({ body }) => body.code)).toEqual(["store_unavailable", "store_unavailable"]);
  expect(refused.map(({ headers }) => headers.get("x-should-retry"))).toEqual([null, "false"]);
});

test("a start that no replica confirms runs nothing", async () => {
  const { body } = await withoutReplicas(() => execute("/unconfirmed"));
  expect(body).toMatchObject({ success: false, dispatched: "no" });
  expect(body.error).toContain("replicas");
  expect(site.count("/unconfirmed")).toBe(0);
});
