import type { Command } from "commander";
import { onSession, withClient } from "../connect.ts";
import { UsageError } from "../usage-error.ts";
import { type CallFlags, callCommand, sessionOption } from "./flags.ts";
import { makeCall } from "./make-call.ts";
import { readCode } from "./run.ts";

const DEFAULT_SESSION = "repl";

interface ReplFlags extends CallFlags {
  code?: string;
  reset?: boolean;
}

export function addRepl(program: Command): void {
  const command = program
    .command("repl")
    .description("run cells whose variables last, at a prompt or one at a time")
    .argument("[file]", "one cell to run; - for stdin")
    .option("-c, --code <code>", "one cell to run")
    .option("--reset", "stop a running cell and forget the variables")
    .addOption(sessionOption(DEFAULT_SESSION));
  callCommand(
    command,
    "repl --session shop",
    `repl --session shop --code 'const links = await page.locator("a").count(); links'`,
  ).action(repl);
}

async function repl(file: string | undefined, flags: ReplFlags): Promise<void> {
  const { session: name = DEFAULT_SESSION, reset } = flags;
  const given = file !== undefined || flags.code !== undefined;
  if (given || reset) {
    const code = given ? await readCode(file, flags.code) : "";
    await makeCall(flags, (client, options) =>
      onSession(client, name, (session) => session.repl(code, { ...options, reset })),
    );
    return;
  }
  if (flags.key !== undefined) throw new UsageError("--key needs one cell: a file or --code.");
  const { prompt } = await import("./repl-prompt.ts");
  await withClient(flags, (client) => prompt(client, name, flags), { lasting: true });
}
