import type { Command } from "commander";
import { withClient } from "../connect.ts";
import { findScripts } from "../suite/scripts.ts";
import {
  type ClientFlags,
  clientCommand,
  parseCount,
  scriptVariables,
  variablesOption,
} from "./flags.ts";

interface TestFlags extends ClientFlags {
  env?: Record<string, string>;
  retries?: number;
  parallel: number;
  junit?: string;
  artifacts: string;
}

export function addTest(program: Command): void {
  const command = program
    .command("test")
    .description("run .ad scripts as tests, each in a fresh session")
    .argument("<paths...>", "scripts, or folders of them")
    .addOption(variablesOption())
    .option("--retries <count>", "further attempts (default: the script's own)", parseCount(0))
    .option("--parallel <count>", "tests at a time", parseCount(1), 4)
    .option("--junit <file>", "write a JUnit report")
    .option("--artifacts <dir>", "where screenshots and recordings go", "onetake-artifacts");
  clientCommand(
    command,
    "test e2e/ -e SITE=http://localhost:3000 --retries 1 --junit report.xml",
  ).action(async (paths: string[], flags: TestFlags) => {
    const scripts = await findScripts(paths);
    const { runSuite } = await import("../suite/suite.ts");
    const settings = { ...flags, variables: scriptVariables(flags.env) };
    const passed = await withClient(flags, (client) => runSuite(client, scripts, settings));
    if (!passed) process.exitCode = 1;
  });
}
