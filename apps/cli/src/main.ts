#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { version } from "../../../package.json";
import { addCalls } from "./commands/calls.ts";
import { addDoctor } from "./commands/doctor.ts";
import { addFiles } from "./commands/files.ts";
import { withExamples } from "./commands/flags.ts";
import { addMcp } from "./commands/mcp.ts";
import { addRepl } from "./commands/repl.ts";
import { addRun } from "./commands/run.ts";
import { addSessions } from "./commands/sessions.ts";
import { addSteps } from "./commands/steps.ts";
import { addTest } from "./commands/test.ts";
import { exitCodeOf, showError } from "./output/show-error.ts";
import type { Format } from "./output/terminal.ts";
import { addServerCommands } from "./server/commands.ts";
import { UsageError } from "./usage-error.ts";

let format: Format = {};

const program = new Command("onetake")
  .description("Runs browser code at most once.")
  .version(version)
  .exitOverride()
  .hook("preAction", (_, command) => {
    format = command.opts();
  });
withExamples(program, "dev", `run --code 'return browser.version()'`);

program.commandsGroup("Use a browser:");
for (const add of [addRun, addRepl, addSteps, addTest, addMcp]) add(program);
program.commandsGroup("Look after a tenant:");
for (const add of [addSessions, addCalls, addFiles]) add(program);
program.commandsGroup("Run a server:");
for (const add of [addServerCommands, addDoctor]) add(program);

// A reader such as `head` may leave early. The command still ends in order.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
    // The parser has told standard error, and did not get as far as the options.
    if (error.exitCode !== 0 && process.argv.includes("--json"))
      showError(new UsageError(error.message), { json: true });
  } else {
    showError(error, format);
    process.exitCode = exitCodeOf(error);
  }
}
