import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

let site, stack, one, two;

beforeAll(async () => {
  site = await startSite();
  stack = await startStack({
    apis: 2,
    settings: { SLOTS: 2, EVICT_AFTER_SEC: 2, WARM_SANDBOXES: 1 },
  });
  [one, two] = stack.apis;
});
afterEach(async () => {
  for (const { session_id } of (await one.get("/browsers")).body)
    await one.delete(`/browsers/${session_id}`);
});
afterAll(async () => {
  site.close();
  await stack.stop();
});

const gate = (name) => `await fetch("${site.url}/gate/${name}")`;
const statusOf = async (name) => (await two.get(`/browsers/${name}`)).body.status;
const executorsOf = async (name) =>
  (await two.get(`/browsers/${name}/playwright/executors`)).body.executors;

describe("names", () => {
  const routes = (name) => [
    ["GET", `/browsers/${name}`],
    ["PUT", `/browsers/${name}`],
    ["DELETE", `/browsers/${name}`],
    ["GET", `/browsers/${name}/state`],
    ["GET", `/browsers/${name}/files`],
    ["PUT", `/browsers/${name}/files/a.txt`, "a"],
    ["GET", `/browsers/${name}/playwright/executors`],
    ["POST", `/browsers/${name}/playwright/execute`, { code: "1" }],
    ["POST", `/browsers/${name}/repl`, { code: "1" }],
    ["POST", `/browsers/${name}/actions`, { action: "back" }],
    ["POST", `/browsers/${name}/batch`, { steps: [{ action: "back" }] }],
    ["POST", `/browsers/${name}/replay`, { script: "back" }],
    ["GET", `/calls?session=${name}`],
  ];

  test.each([
    "",
    " k",
    "k ",
    "k\n",
    "a:k",
    "\u212a",
    "-k",
    "SES_k",
    "k".repeat(65),
    "k".repeat(500),
  ])("%j is refused on every route, and never falls back to k", async (name) => {
    await one.session({ name: "k" });
    for (const [method, path, body] of [
      ...routes(encodeURIComponent(name)),
      ["POST", "/browsers", { name }],
    ]) {
      const response = await one.send(method, path, body);
      expect([method, path, response.status, response.body.code]).toEqual([
        method,
        path,
        400,
        "session_name_invalid",
      ]);
    }
  });

  test("are compared without case, and one in use is a conflict but for PUT", async () => {
    const made = await one.call("/browsers", { name: "Shop" });
    const again = await two.post("/browsers", { name: "shop" });
    expect([again.status, again.body.code, again.headers.get("x-should-retry")]).toEqual([
      409,
      "session_exists",
      "false",
    ]);
    expect((await two.put("/browsers/SHOP")).body).toEqual(made);
  });

  test("parallel PUTs of a new name make one session", async () => {
    const made = await Promise.all(
      Array.from({ length: 10 }, (_, index) => stack.apis[index % 2].put("/browsers/race")),
    );
    expect(new Set(made.map(({ body }) => body.session_id)).size).toBe(1);
  });
});

describe("creating", () => {
  test.each([undefined, "{}", "null"])("with the body %j gives the defaults", async (body) => {
    expect(await one.call("/browsers", body)).toMatchObject({
      session_id: expect.stringMatching(/^ses_/),
      status: "asleep",
      timeout_seconds: 600,
      sleep_after_seconds: 300,
      headless: true,
      stealth: false,
    });
  });

  test("honours a key, also after a delete", async () => {
    const first = await one.post("/browsers", {}, { key: "create" });
    await one.delete(`/browsers/${first.body.session_id}`);
    const again = await two.post("/browsers", undefined, { key: "create" });
    expect([again.text, again.headers.get("idempotent-replayed")]).toEqual([first.text, "true"]);
    expect((await two.post("/browsers", { name: "other" }, { key: "create" })).status).toBe(422);
  });

  test("never echoes a password or state", async () => {
    const storage_state = {
      cookies: [{ name: "id", value: "hunter2", domain: "a.test", path: "/" }],
      origins: [],
    };
    const proxy = { server: `127.0.0.1:${site.port}`, username: "me", password: "hunter2" };
    const made = await one.post("/browsers", { name: "quiet", proxy, storage_state });
    expect(made.body).toMatchObject({
      timeout_seconds: 604_800,
      proxy: { server: site.url, username: "me" },
    });
    expect(made.text + (await one.get("/browsers")).text).not.toContain("hunter2");
  });

  test.each([{ stealth: true }, { gpu: true }, { profile: { name: "a" } }])(
    "with Kernel's %j says that we lack it",
    async (body) => {
      expect((await one.post("/browsers", body)).body).toMatchObject({
        code: "unsupported_option",
        message: expect.stringContaining(Object.keys(body)[0]),
      });
    },
  );
});

test("the list is paged and filtered", async () => {
  for (const name of ["list-a", "list-b", "list-c"])
    await one.session({ name, tags: { odd: String(name !== "list-b") } });
  await one.delete("/browsers/list-a");
  const list = async (query) => {
    const { body, headers } = await two.get(`/browsers?${query}`);
    return [body.map(({ name }) => name), headers.get("x-has-more"), headers.get("x-next-offset")];
  };
  expect(await list("limit=1")).toEqual([["list-c"], "true", "1"]);
  expect(await list("limit=1&offset=1")).toEqual([["list-b"], "false", "0"]);
  expect(await list("tags[odd]=true")).toEqual([["list-c"], "false", "0"]);
  expect(await list("status=all&query=LIST-&offset=1&limit=5")).toEqual([
    ["list-b", "list-a"],
    "false",
    "0",
  ]);
});

test("a search reads a long list to its end, and gives each match once", async () => {
  const api = one.as("globex");
  const tags = (n) => ({ note: n % 100 === 0 ? "Zwei\nÄpfel" : "other" });
  for (let n = 0; n < 501; n++) await api.session({ name: `long-${n}`, tags: tags(n) });
  const names = async (query) => (await api.get(`/browsers?${query}`)).body.map(({ name }) => name);
  expect(await names(`query=${encodeURIComponent("i\näp")}&offset=1`)).toEqual(
    [400, 300, 200, 100, 0].map((n) => `long-${n}`),
  );
  expect(new Set(await names("query=long-&limit=1000")).size).toBe(501);
});

test("two sessions' first calls run at the same time, and a delete cancels and frees at once", async () => {
  const [a, b] = [await one.session(), await one.session()];
  const running = [a, b].map((name) => one.run(name, gate("first")));
  await site.seen("/gate/first", 2);
  const queued = two.execute(a, `await fetch("${site.url}/deleted")`);
  const third = two.run(await one.session(), "return 3");
  await expect.poll(async () => (await one.get(`/browsers/${a}`)).body.pending_calls).toBe(2);

  expect((await two.delete(`/browsers/${a}`)).status).toBe(204);
  expect((await running[0]).error_code).toBe("cancelled");
  expect((await queued).body).toMatchObject({ code: "session_not_found", dispatched: "no" });
  expect((await third).result).toBe(3);
  site.open("first");
  expect([(await running[1]).success, site.count("/deleted")]).toEqual([true, 0]);
});

test("a session sleeps by itself, but not with a call pending, and wakes with no notice", async () => {
  const name = await one.session({ sleep_after_seconds: 1, timeout_seconds: 3 });
  const { generation } = await one.run(name, "await new Promise((done) => setTimeout(done, 3500))");
  expect(await statusOf(name)).toBe("awake");
  await expect.poll(() => statusOf(name)).toBe("asleep");

  const stale = await one.execute(name, "return 1", { if_generation: generation });
  expect([stale.status, stale.body.code]).toEqual([412, "session_restarted"]);
  expect(await one.run(name, "return 1")).toMatchObject({
    restored: true,
    generation: expect.toSatisfy((n) => n > generation),
  });
  expect(await one.run(name, "return 1")).not.toHaveProperty("restored");
  await expect.poll(async () => (await one.get(`/browsers/${name}`)).status).toBe(404);
});

test("a full worker puts its longest idle session to sleep for waiting work, and says so once", async () => {
  const [older, newer] = [await one.session(), await one.session()];
  await one.run(older, "return 1");
  await one.run(newer, "return 1");
  expect((await one.call("/execute", { code: "return 3" })).result).toBe(3);
  expect([await statusOf(older), await statusOf(newer)]).toEqual(["asleep", "awake"]);
  expect((await one.execute(older, "return 1")).status).toBe(412);
  expect((await one.run(older, "return 1")).restored).toBe(true);
});

describe("executors", () => {
  test("keep the order of admission across replicas, and run beside each other", async () => {
    const name = await one.session();
    const blocked = one.run(name, gate("order"));
    await site.seen("/gate/order");
    const calls = [];
    for (let index = 0; index < 20; index++) {
      const code = `await fetch("${site.url}/order?${index}"); await fetch("${site.url}/order?${index}")`;
      calls.push(
        (await stack.apis[index % 2].execute(name, code, {}, { async: true })).body.call_id,
      );
    }
    const side = await two.run(name, `await page.goto("${site.url}/side")`, { executor: "side" });
    expect(await executorsOf(name)).toMatchObject([
      { name: "default", busy: true },
      { name: "side", busy: false, target_id: side.tab.target_id, url: `${site.url}/side` },
    ]);

    site.open("order");
    await blocked;
    await two.get(`/calls/${calls.at(-1)}?wait=30`);
    const seen = site.requests
      .filter(({ path }) => path === "/order")
      .map(({ url }) => Number(url.split("?")[1]));
    expect(seen).toEqual(calls.flatMap((_, index) => [index, index]));
  });

  test("are cancelled and ended by a delete, with or without their tab", async () => {
    const name = await one.session();
    const path = `/browsers/${name}/playwright/executors`;
    const tabs = async () => (await one.run(name, "return context.pages().length")).result;
    const { result: pid } = await one.run(name, "return process.pid");
    const hung = one.run(name, gate("retire"), { executor: "a" });
    await one.run(name, "return 1", { executor: "b" });
    await site.seen("/gate/retire");
    expect(await tabs()).toBe(3);

    expect((await two.delete(`${path}/a?close_tab=true`)).status).toBe(204);
    expect([(await hung).error_code, await tabs()]).toEqual(["cancelled", 2]);
    await two.delete(`${path}/b?close_tab=false`);
    await two.delete(`${path}/default`);
    expect((await one.run(name, "return process.pid")).result).not.toBe(pid);
    expect([await tabs(), (await executorsOf(name)).map((each) => each.name)]).toEqual([
      2,
      ["default"],
    ]);
    expect((await two.delete(`${path}/a`)).body.code).toBe("executor_not_found");
  });

  test("a ninth named one is refused with the list", async () => {
    const name = await one.session();
    for (let index = 0; index < 8; index++)
      await one.execute(name, "1", { executor: `e${index}`, defer: true });
    const { status, body } = await one.execute(name, "1", { executor: "ninth" });
    expect([status, body.code, body.executors.length]).toEqual([409, "too_many_executors", 9]);
  });
});
