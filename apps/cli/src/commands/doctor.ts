import type { Command } from "commander";
import { paint, printResult } from "../output/terminal.ts";
import { withExamples } from "./flags.ts";

export function addDoctor(program: Command): void {
  const command = program
    .command("doctor")
    .description("check Redis, Chromium and the sandbox, and say how to fix each")
    .option("--json", "print JSON");
  withExamples(command, "doctor").action(async (flags: { json?: boolean }) => {
    const { runChecks } = await import("../server/checks.ts");
    const checks = await runChecks();
    const lines = checks.map(({ name, ok, detail, fix }) => {
      const line = `${ok ? paint("green", "✓") : paint("red", "✗")} ${name}: ${detail}`;
      return fix && !ok ? `${line}\n  Fix: ${fix}` : line;
    });
    printResult(checks, lines.join("\n"), flags);
    if (checks.some(({ ok }) => !ok)) process.exitCode = 1;
  });
}
