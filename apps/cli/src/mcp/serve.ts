import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { Client } from "@onetake/client";
import { DEFAULT_LIMITS, transportLimits } from "@onetake/contract";
import { deferred } from "@onetake/deadline";
import { version } from "../../../../package.json";
import { interruption } from "../interruption.ts";
import { Tools } from "./tools.ts";

const INSTRUCTIONS = `Drives real Chromium browsers. A session keeps its logins, tabs and files between calls.
Take a snapshot step to see a page, then act on its refs; or write Playwright code with execute.
Give an idempotency_key to a call that must not happen twice, and the same key if you repeat it.
Heed any warning in a result.`;

/** Serves until the client leaves. Calls that are under way then are cancelled. */
export async function serveMcp(client: Client, defaultSession: string): Promise<void> {
  const server = new McpServer({ name: "onetake", version }, { instructions: INSTRUCTIONS });
  const tools = new Tools(client, defaultSession);
  tools.register(server);

  const left = deferred();
  server.server.onclose = left.resolve;
  process.stdin.once("end", left.resolve);
  interruption().addEventListener("abort", () => left.resolve());
  const maxBufferSize = transportLimits(DEFAULT_LIMITS).callBodyBytes;
  await server.connect(new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize }));
  await left.promise;
  await server.close();
  await tools.settled();
}
