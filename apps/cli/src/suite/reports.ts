import { dirname, resolve } from "node:path";
import { type Format, note, paint, plain, print, printResult } from "../output/terminal.ts";
import type { TestResult } from "./suite.ts";

const MARKS = {
  passed: paint("green", "✓"),
  flaky: paint("yellow", "✓"),
  failed: paint("red", "✗"),
};

export function showStart(path: string, number: number, total: number): void {
  note(`… ${path} (${number} of ${total})`);
}

export function showRetry(path: string, attempt: number): void {
  note(`… ${path} (attempt ${attempt})`);
}

export function showResult(result: TestResult, { json }: Format): void {
  const { path, status, duration_ms } = result;
  const headline = `${path} (${status === "flaky" ? "flaky, " : ""}${seconds(duration_ms)})`;
  const text = [headline, ...details(result)].join("\n").replaceAll("\n", "\n    ");
  if (json) note(`${status}: ${text}`);
  else print(`${MARKS[status]} ${plain(text)}`);
}

export function showSummary(tests: TestResult[], durationMs: number, format: Format): void {
  const counts = { passed: 0, flaky: 0, failed: 0 };
  for (const { status } of tests) counts[status]++;
  const tally = Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([status, count]) => `${count} ${status}`);
  const summary = { ...counts, duration_ms: Math.round(durationMs), tests };
  printResult(summary, `\n${tally.join(", ")} in ${seconds(durationMs)}`, format);
}

export async function writeJunit(results: TestResult[], file: string): Promise<void> {
  const report = (await import("junit-report-builder")).default.newBuilder();
  const suite = report.testSuite().name("onetake");
  suite.time(results.reduce((sum, { duration_ms }) => sum + duration_ms, 0) / 1000);
  for (const result of results) {
    const { path, status, attempts, duration_ms } = result;
    const test = suite.testCase().className(dirname(path)).name(path).file(path);
    test.time(duration_ms / 1000);
    const artifacts = attempts.flatMap((attempt) => attempt.artifacts);
    const attachments = artifacts.map((artifact) => `[[ATTACHMENT|${resolve(artifact)}]]`);
    const output = [...details(result), ...attachments].join("\n");
    if (output) test.standardOutput(output);
    const failure = status === "failed" && attempts.at(-1)?.failure;
    if (failure) test.failure(failure.message, failure.code);
  }
  report.writeTo(file);
}

function details({ attempts }: TestResult): string[] {
  return attempts.flatMap(({ failure, warnings, artifacts }, index) => {
    const label = attempts.length > 1 ? `Attempt ${index + 1}: ` : "";
    return [
      ...(failure ? [label + failure.message] : []),
      ...warnings.map((warning) => `Warning: ${warning}`),
      ...artifacts.map((artifact) => `Saved ${artifact}`),
    ];
  });
}

function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}
