import { spawnSync } from "node:child_process";
import { DEFAULT_LIMITS, transportLimits } from "@onetake/contract";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { callerOf } from "./fixtures/caller.ts";
import { CLI, environment } from "./fixtures/node.ts";
import { KEYS, PREFIX, startStack } from "./fixtures/stack.ts";

const EXECUTE = "/browsers/s/playwright/execute";

let stack, api;

beforeAll(async () => {
  stack = await startStack();
  api = stack.api;
  await api.session({ name: "s" });
});
afterAll(() => stack.stop());

describe("a bad call names the cause, makes no call and uses no key", () => {
  const nested = `{"code":"1","args":${"[".repeat(50_000)}${"]".repeat(50_000)}}`;
  test.each([
    ["broken JSON", EXECUTE, '{"code": "return 1"', 400, "invalid_json", "JSON"],
    [
      "bytes that are not UTF-8",
      EXECUTE,
      Buffer.from('{"code":"\xe9"}', "latin1"),
      400,
      "invalid_json",
      "UTF-8",
    ],
    ["no body", EXECUTE, undefined, 400, "invalid_request", "body: is required"],
    ["a list", EXECUTE, [], 400, "invalid_request", "body"],
    ["no code", EXECUTE, {}, 400, "invalid_request", "code: is required"],
    ["a wrong type", EXECUTE, { code: 7 }, 400, "invalid_request", "code: "],
    [
      "an unknown field",
      EXECUTE,
      { code: "1", timeout: 5 },
      400,
      "invalid_request",
      "timeout: unknown field",
    ],
    [
      "a timeout of zero",
      EXECUTE,
      { code: "1", timeout_sec: 0 },
      400,
      "invalid_request",
      "timeout_sec",
    ],
    ["a bad executor", EXECUTE, { code: "1", executor: "a b" }, 400, "invalid_request", "executor"],
    ["endless nesting", EXECUTE, nested, 400, "invalid_request", "nested"],
    [
      "no such session",
      "/browsers/nobody/playwright/execute",
      { code: "1" },
      404,
      "session_not_found",
      "session",
    ],
    [
      "an executor on a throwaway",
      "/execute",
      { code: "1", executor: "a" },
      400,
      "invalid_request",
      "executor",
    ],
    [
      "a bad time zone",
      "/execute",
      { code: "1", browser: { timezone: "Mars" } },
      400,
      "invalid_request",
      "browser.timezone",
    ],
    ["an empty cell", "/browsers/s/repl", { code: "" }, 400, "invalid_request", "reset"],
    [
      "an unknown action",
      "/browsers/s/actions",
      { action: "fly" },
      400,
      "invalid_request",
      "action",
    ],
    [
      "a bad later step",
      "/batch",
      { steps: [{ action: "back" }, { action: "goto" }] },
      400,
      "invalid_request",
      "steps[1].url",
    ],
  ])("%s", async (_, path, body, status, code, message) => {
    const response = await api.post(path, body, { key: "unused" });
    expect(response.status).toBe(status);
    expect(response.body).toMatchObject({
      code,
      dispatched: "no",
      message: expect.stringContaining(message),
    });
    expect((await api.get("/calls")).body).toEqual([]);
    expect(await stack.redis.client.keys(`${PREFIX}key:*`)).toEqual([]);
  });

  test.each(["", "x".repeat(256), "clé"])("the key %j", async (key) => {
    const { status, body } = await api.post(EXECUTE, { code: "1" }, { key });
    expect([status, body.code]).toEqual([400, "idempotency_key_invalid"]);
  });
});

test("JSON works with a byte order mark, under curl's default type and with any field names in args", async () => {
  const body =
    '\ufeff{"code":"return Object.keys(args)","args":{"__proto__":1,"constructor":2}}\r\n';
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  expect((await api.post(EXECUTE, body, { headers })).body.result).toEqual([
    "__proto__",
    "constructor",
  ]);
});

test("code of exactly the limit, all of it escaped, gets through, and one byte more does not", async () => {
  const [head, tail] = ["return `", "`.length"];
  const escaped = DEFAULT_LIMITS.codeBytes - head.length - tail.length;
  const code = head + "\u0001".repeat(escaped) + tail;
  expect((await api.run("s", code)).result).toBe(escaped);

  const { status, body } = await api.execute("s", `${code} `);
  expect([status, body.code, body.details.setting]).toEqual([
    413,
    "too_large",
    "ONETAKE_MAX_CODE_BYTES",
  ]);
});

test("a body over the transport limit is refused before it is sent", () => {
  const length = transportLimits(DEFAULT_LIMITS).callBodyBytes + 1;
  const script = `require("node:http").request(process.argv[1], { method: "POST", headers: ${JSON.stringify(
    {
      authorization: `Bearer ${api.apiKey}`,
      "content-length": length,
    },
  )} }, (response) => response.pipe(process.stdout)).write("{")`;
  const { stdout } = spawnSync(process.execPath, ["-e", script, api.url + EXECUTE], {
    timeout: 20_000,
  });
  expect(JSON.parse(stdout)).toMatchObject({ code: "too_large", dispatched: "no" });
});

describe("keys", () => {
  test.each(["/browsers", "/calls", "/metrics", "/workers", "/browsers/s/files"])(
    "%s needs one",
    async (path) => {
      expect((await fetch(api.url + path)).status).toBe(401);
      expect((await callerOf(api.url, `${KEYS.acme}x`).get(path)).body.code).toBe("unauthorized");
    },
  );

  test.each(["/healthz", "/readyz", "/openapi.json"])("%s needs none", async (path) => {
    expect((await fetch(api.url + path)).status).toBe(200);
  });

  test("the admin's opens nothing of a tenant's, nor a tenant's the fleet", async () => {
    expect((await api.as("admin").get("/browsers")).status).toBe(401);
    expect((await api.get("/workers")).status).toBe(401);
  });
});

test("an unknown route or a broken path is a typed answer", async () => {
  expect((await api.get("/nowhere")).body).toMatchObject({ code: "not_found", dispatched: "no" });
  expect((await api.get("/browsers/%E0%A4%A")).body.code).toBe("invalid_request");
  expect((await api.get("/calls/call_1:task")).body.code).toBe("call_not_found");
});

test("a fault of our own is a typed answer that ends no process", async () => {
  const globex = api.as("globex");
  await stack.redis.client.set(`${PREFIX}tenant:globex:usage`, "not a hash");
  const { status, headers, body } = await globex.post("/execute", {
    code: "return 'private code'",
  });
  expect([status, body.code, headers.get("x-should-retry")]).toEqual([
    500,
    "internal_error",
    "false",
  ]);
  expect(stack.log()).toContain("WRONGTYPE");
  expect(stack.log()).not.toContain("private code");
  await stack.redis.client.del(`${PREFIX}tenant:globex:usage`);
  expect((await globex.post("/execute", { code: "return 1" })).body.result).toBe(1);
});

test("the OpenAPI document has each route with its schemas", async () => {
  const { paths } = (await api.get("/openapi.json")).body;
  const schemaOf = (path) => paths[path].post.requestBody.content["application/json"].schema;
  expect(schemaOf("/execute")).toMatchObject({ required: ["code"], additionalProperties: false });
  expect(JSON.stringify(schemaOf("/browsers/{session}/actions"))).not.toContain('"step"');
  expect(JSON.stringify(schemaOf("/browsers/{session}/actions"))).toContain('"goto"');
  expect(JSON.stringify(schemaOf("/batch"))).toContain('"goto"');
  expect(Object.keys(paths["/browsers/{session}/files/{name}"]).sort()).toEqual([
    "delete",
    "get",
    "put",
  ]);
});

test.each([
  ["api", { API_KEYS: "" }, "ONETAKE_API_KEYS is required"],
  ["api", { API_KEYS: "acme:short" }, "ONETAKE_API_KEYS must be tenant:key"],
  ["api", { REDIS_URL: "" }, "ONETAKE_REDIS_URL is required"],
  ["api", { REDIS_URL: "http://secret@localhost" }, "ONETAKE_REDIS_URL must be redis://"],
  ["api", { REDIS_SENTINELS: "127.0.0.1:1" }, "ONETAKE_REDIS_REPLICAS must be at least 1"],
  ["api", { MAX_CODE_BYTES: "8MB" }, "ONETAKE_MAX_CODE_BYTES must be a whole number"],
  ["worker", { SLOTS: "0" }, "ONETAKE_SLOTS must be a whole number from 1"],
  ["worker", { EGRESS_ALLOW: "10.0.0.0/99" }, "ONETAKE_EGRESS_ALLOW is not valid"],
  ["dev", { SANDBOX: "maybe" }, "ONETAKE_SANDBOX must be on or off"],
])("%s with %j says why in one line and exits with 2", (role, settings, message) => {
  const env = environment({
    REDIS_URL: stack.redis.url,
    API_KEYS: `acme:${KEYS.acme}`,
    DATA_DIR: stack.dataDir,
    ...settings,
  });
  const { status, stderr } = spawnSync(process.execPath, [CLI, role], {
    env,
    encoding: "utf8",
    timeout: 20_000,
  });
  expect([status, stderr.trimEnd().split("\n")]).toEqual([2, [expect.stringContaining(message)]]);
  expect(stderr).not.toContain("secret");
});
