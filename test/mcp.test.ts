import { Client as McpClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Client } from "@onetake/client";
import { afterAll, expect, test } from "vitest";
import { createProject, examplesOf } from "./fixtures/project.ts";
import { startSite } from "./fixtures/site.ts";
import { KEYS, startStack } from "./fixtures/stack.ts";

async function connect() {
  const { onetake } = JSON.parse(examplesOf("docs/cli.md", "json", site.url)).mcpServers;
  const agent = new McpClient({ name: "test", version: "1" });
  await agent.connect(new StdioClientTransport({ ...onetake, env: project.env }));
  return agent;
}

const page = "<title>Shop</title><button onclick=\"fetch('/bought')\">Buy</button>";
const settings = { MAX_STATE_BYTES: 100_000 };
const [stack, site] = await Promise.all([startStack({ settings }), startSite({ "/": page })]);
const client = new Client({ url: stack.api.url, apiKey: KEYS.acme });
const project = createProject({ URL: stack.api.url, API_KEY: KEYS.acme });
const mcp = await connect();

afterAll(async () => {
  await mcp.close();
  site.close();
  project.remove();
  await stack.stop();
});

const call = (name, input, options) => mcp.callTool({ name, arguments: input }, undefined, options);
const textOf = async (name, input) => (await call(name, input)).content[0].text;
const outcomeOf = async (idempotency_key) =>
  (await client.calls.list({ idempotency_key })).items[0].error_code;

test("lists five tools, with a guide to the steps", async () => {
  const { tools } = await mcp.listTools();
  expect(tools.map(({ name }) => name)).toEqual(["execute", "repl", "step", "batch", "sessions"]);
  expect(tools[2].description).toContain("get {selector?, ref?, what: text|attrs|value|html}");
});

test("an agent reads a page and clicks a ref, once for one key", async () => {
  const steps = [{ action: "goto", url: site.url }, { action: "snapshot" }];
  const [, ref] = /button "Buy".*?\b(e\d+)/.exec(await textOf("batch", { steps }));
  const click = { step: { action: "click", ref }, idempotency_key: "buy" };
  expect((await call("step", click)).isError).toBe(false);
  expect((await call("step", click)).isError).toBe(false);
  await site.seen("/bought");
  expect(await textOf("execute", { code: "return args + await page.title()", args: "The " })).toBe(
    "The Shop",
  );
  expect(site.count("/bought")).toBe(1);
});

test("images come back as images", async () => {
  const png = { type: "image", mimeType: "image/png", data: expect.stringMatching(/^iVBOR/) };
  const cell = await call("repl", {
    code: "const kept = 42; repl.emitImage(await page.screenshot())",
  });
  expect(cell.content).toEqual([png]);
  expect((await call("step", { step: { action: "screenshot" } })).content).toContainEqual(png);
  expect(await textOf("repl", { code: "kept" })).toBe("42");
});

test("failures and refusals are errors that say why", async () => {
  const failure = (text) => ({ isError: true, content: [{ text: expect.stringContaining(text) }] });
  expect(await call("execute", { code: "throw new Error('no stock')" })).toMatchObject(
    failure("no stock"),
  );
  expect(await call("step", { step: { action: "goto" } })).toMatchObject(failure("url"));
  expect(await call("execute", { code: "1", session: "a b" })).toMatchObject(
    failure("session_name_invalid"),
  );
});

test("a result too large for MCP is cut, and its warning is still shown", async () => {
  const code = `await page.goto("${site.url}");
    await page.evaluate(() => localStorage.big = "x".repeat(200000));
    return "y".repeat(12e6)`;
  const text = await textOf("execute", { code, session: "big" });
  expect(text.slice(100_000)).toMatch(/^\n\[Cut: 12000000 characters in all.\]\nWarning: /);
});

test("sessions are listed and deleted", async () => {
  await call("execute", { code: "return 1", session: "spare" });
  expect(await textOf("sessions", {})).toContain("spare: awake");
  await call("sessions", { action: "delete", session: "spare" });
  expect(await textOf("sessions", {})).not.toContain("spare");
});

test("cancelling a tool call stops the code, and so does leaving", async () => {
  const code = `await fetch("${site.url}/never")`;
  const cancel = new AbortController();
  const cancelled = call(
    "execute",
    { code, idempotency_key: "cancelled" },
    { signal: cancel.signal },
  );
  await site.seen("/never");
  cancel.abort();
  await expect(cancelled).rejects.toThrow();
  await expect.poll(() => outcomeOf("cancelled"), { timeout: 8000 }).toBe("cancelled");

  const other = await connect();
  other.callTool({ name: "execute", arguments: { code, idempotency_key: "left" } }).catch(() => {});
  await site.seen("/never", 2);
  await other.close();
  await expect.poll(() => outcomeOf("left"), { timeout: 8000 }).toBe("cancelled");
});
