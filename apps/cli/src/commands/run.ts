import { RETRY_DEFAULTS } from "@onetake/contract";
import type { Command } from "commander";
import { onBrowser } from "../connect.ts";
import { parseJson, readText } from "../input-files.ts";
import { UsageError } from "../usage-error.ts";
import { type CallFlags, callCommand, parseCount, sessionOption } from "./flags.ts";
import { makeCall } from "./make-call.ts";

interface RunFlags extends CallFlags {
  code?: string;
  args?: string;
  executor?: string;
  retries?: number;
  retryDelay?: number;
}

export function addRun(program: Command): void {
  const { retry_delay_ms } = RETRY_DEFAULTS;
  const command = program
    .command("run")
    .description("run Playwright code and print what it returns")
    .argument("[file]", "the body of an async function, in TypeScript or JavaScript; - for stdin")
    .option("-c, --code <code>", "the code itself")
    .option("-a, --args <json>", "JSON that the code sees as `args`")
    .addOption(sessionOption("a throwaway browser"))
    .option("--executor <name>", "run beside the session's other calls, in a tab of this name")
    .option("--retries <count>", "run all of the code again after a failure", parseCount(0))
    .option(
      "--retry-delay <ms>",
      `pause before a retry (default: ${retry_delay_ms})`,
      parseCount(0),
    );
  callCommand(
    command,
    `run --code 'await page.goto("https://example.com"); return page.title()'`,
    `run order.ts --session shop --key order-1042 --args '{"sku":"A7"}'`,
  ).action(run);
}

export async function readCode(file: string | undefined, given?: string): Promise<string> {
  if (file !== undefined && given === undefined) return readText(file);
  if (given !== undefined && file === undefined) return given;
  throw new UsageError("Give the code either as a file or with --code.");
}

async function run(file: string | undefined, flags: RunFlags): Promise<void> {
  if (flags.executor !== undefined && flags.session === undefined) {
    throw new UsageError("--executor needs --session.");
  }
  const code = await readCode(file, flags.code);
  if (code.trim() === "") throw new UsageError(`${file ?? "--code"} holds no code.`);
  const request = {
    args: flags.args === undefined ? undefined : parseJson(flags.args, "--args"),
    executor: flags.executor,
    retries: flags.retries,
    retry_delay_ms: flags.retryDelay,
  };
  await makeCall(flags, (client, options) =>
    onBrowser(client, flags.session, (browser) =>
      browser.execute(code, { ...request, ...options }),
    ),
  );
}
