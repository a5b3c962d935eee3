import { strict as assert } from "node:assert";
import { join } from "node:path";
import { freePort } from "../../../test/fixtures/redis.ts";
import { httpClient } from "../http.ts";
import { BENCH_DIR, CHROMIUM, type Peer, scratchFolder, startServer } from "./peer-process.ts";

// Its fastest settings. Without the last it sleeps 500 ms after each call.
const FLAGS =
  "--headless --isolated --no-sandbox --snapshot-mode none --codegen none --timeout-settle 0";

/** Reads the title of the page at `url`, with different code each time. */
export async function startPlaywrightMcp(url: string, title: string): Promise<Peer> {
  const port = await freePort();
  const cli = join(BENCH_DIR, "node_modules/@playwright/mcp/cli.js");
  const address = [
    "--host",
    "127.0.0.1",
    "--port",
    String(port),
    "--allowed-hosts",
    `127.0.0.1:${port}`,
  ];
  const command = [
    process.execPath,
    cli,
    ...FLAGS.split(" "),
    "--executable-path",
    CHROMIUM,
    ...address,
  ];
  const server = await startServer(port, command, scratchFolder(), {
    PLAYWRIGHT_MCP_PING_TIMEOUT_MS: "0",
  });

  const headers: Record<string, string> = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const send = httpClient(`http://127.0.0.1:${port}`, headers);
  const rpc = (message: object) =>
    send("POST", "/mcp", JSON.stringify({ jsonrpc: "2.0", ...message }));
  const runCode = async (id: number, code: string): Promise<string> =>
    (
      await rpc({
        id,
        method: "tools/call",
        params: { name: "browser_run_code_unsafe", arguments: { code } },
      })
    ).bytes.toString();

  const params = {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "bench", version: "1" },
  };
  headers["mcp-session-id"] = (await rpc({ id: -1, method: "initialize", params })).headers[
    "mcp-session-id"
  ] as string;
  await rpc({ method: "notifications/initialized" });
  await runCode(-2, `async (page) => { await page.goto("${url}") }`);
  return {
    async run(index) {
      const answer = await runCode(index, `async (page) => await page.title() + ${index}`);
      if (!answer.includes(`${title}${index}`)) assert.fail(answer);
    },
    stop: async () => void (await server.kill("SIGTERM")),
  };
}
