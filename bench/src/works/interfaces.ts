import { strict as assert } from "node:assert";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { CLI, environment } from "../../../test/fixtures/node.ts";
import { medianMs, type Work } from "../measure.ts";
import { startOnetake } from "../onetake.ts";
import type { Site } from "../pages.ts";
import { ms, row } from "../report.ts";

const STEPS = Array(10).fill({ action: "get", what: "text", selector: "h1" });
const SCRIPT = 'get text "css=h1"\n'.repeat(10);
const TITLE = "return page.title()";

/** Each feature through each interface. Every answer must mention `expected`. */
export async function interfaces(site: Site): Promise<void> {
  const onetake = await startOnetake();
  const { url, apiKey } = onetake.stack.api;
  const name = await onetake.stack.api.session({ start_url: `${site.url}/small` });
  // Node reads such a file at each start, for 50 ms that are none of ours.
  const { NODE_EXTRA_CA_CERTS: _, ...env } = environment({ URL: url, API_KEY: apiKey });

  const { Onetake } = await import(join(CLI, "../index.js"));
  const session = await new Onetake({ url, apiKey }).sessions.open(name);
  const mcp = new Client({ name: "bench", version: "1" });
  await mcp.connect(
    new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], env }),
  );
  const http =
    (route: string, body: object): Work =>
    () =>
      onetake.call(`/browsers/${name}/${route}`, body);
  const tool =
    (tool: string, input: object): Work =>
    () =>
      mcp.callTool({ name: tool, arguments: { session: name, ...input } });
  const cli =
    (args: string[], input = ""): Work =>
    () => {
      const running = promisify(execFile)(process.execPath, [CLI, ...args], { env });
      running.child.stdin?.end(input);
      return running;
    };
  const inSession = ["--session", name];

  async function feature(
    label: string,
    expected: string,
    ...works: (Work | undefined)[]
  ): Promise<void> {
    const cells: string[] = [];
    for (const [column, work] of works.entries()) {
      const checked = async (index: number): Promise<void> =>
        assert.ok(JSON.stringify(await work?.(index)).includes(expected));
      cells.push(work ? ms(await medianMs(column === 2 ? 9 : 200, checked)) : "");
    }
    row(label, ...cells);
  }

  await feature(
    "Execute",
    "small",
    http("playwright/execute", { code: TITLE }),
    () => session.execute(TITLE),
    cli(["run", "--code", TITLE, ...inSession]),
    tool("execute", { code: TITLE }),
  );
  const cell = "await page.title()";
  await feature(
    "REPL cell",
    "small",
    http("repl", { code: cell }),
    () => session.repl(cell),
    cli(["repl", "--code", cell, ...inSession]),
    tool("repl", { code: cell }),
  );
  const snapshot = { action: "snapshot" };
  await feature(
    "Snapshot",
    "Hello",
    http("actions", snapshot),
    () => session.step(snapshot),
    cli(["batch", "-", ...inSession], JSON.stringify([snapshot])),
    tool("step", { step: snapshot }),
  );
  await feature(
    "Batch of 10",
    "Hello",
    http("batch", { steps: STEPS }),
    () => session.batch(STEPS),
    cli(["batch", "-", ...inSession], JSON.stringify(STEPS)),
    tool("batch", { steps: STEPS }),
  );
  await feature(
    "Replay of 10",
    "Hello",
    http("replay", { script: SCRIPT }),
    () => session.replay(SCRIPT),
    cli(["replay", "-", ...inSession], SCRIPT),
    undefined,
  );
  await feature("`--help`", "Usage", undefined, undefined, cli(["--help"]), undefined);
  await Promise.all([mcp.close(), onetake.stack.stop()]);
}
