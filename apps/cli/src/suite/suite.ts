import { join } from "node:path";
import type { Client } from "@onetake/client";
import pMap from "p-map";
import { readText } from "../input-files.ts";
import { interruption } from "../interruption.ts";
import type { Format } from "../output/terminal.ts";
import { Attempt, type AttemptReport, failureOf, planOf, type Script } from "./attempt.ts";
import { showResult, showRetry, showStart, showSummary, writeJunit } from "./reports.ts";

export interface SuiteSettings extends Format {
  variables: Record<string, string>;
  retries?: number;
  parallel: number;
  junit?: string;
  artifacts: string;
}

export interface TestResult {
  path: string;
  /** `flaky` passed, but not at its first attempt. */
  status: "passed" | "flaky" | "failed";
  duration_ms: number;
  attempts: AttemptReport[];
}

/** Runs the scripts, reports on them, and says whether all passed. */
export async function runSuite(
  client: Client,
  paths: string[],
  settings: SuiteSettings,
): Promise<boolean> {
  const signal = interruption();
  const startedAt = performance.now();
  const results = await pMap(
    paths,
    async (path, index) => {
      if (signal.aborted) return [];
      showStart(path, index + 1, paths.length);
      const result = await runTest(client, path, settings, signal);
      if (signal.aborted) return [];
      showResult(result, settings);
      return [result];
    },
    { concurrency: settings.parallel },
  ).then((ended) => ended.flat());
  signal.throwIfAborted();
  showSummary(results, performance.now() - startedAt, settings);
  if (settings.junit !== undefined) await writeJunit(results, settings.junit);
  return results.every(({ status }) => status !== "failed");
}

async function runTest(
  client: Client,
  path: string,
  settings: SuiteSettings,
  signal: AbortSignal,
): Promise<TestResult> {
  const startedAt = performance.now();
  const attempts: AttemptReport[] = [];
  const end = (status: TestResult["status"]): TestResult => {
    return { path, status, duration_ms: Math.round(performance.now() - startedAt), attempts };
  };

  let script: Script;
  let retries: number;
  try {
    script = { path, text: await readText(path), variables: settings.variables };
    const plan = planOf(script);
    retries = settings.retries ?? plan.retries ?? 0;
  } catch (error) {
    attempts.push({ failure: failureOf(error), artifacts: [], warnings: [] });
    return end("failed");
  }

  const folder = join(settings.artifacts, path.replaceAll("../", "__/"));
  for (let number = 1; ; number++) {
    const attempt = new Attempt(client, script, join(folder, `attempt-${number}`), signal);
    const report = await attempt.run();
    attempts.push(report);
    if (!report.failure) return end(number === 1 ? "passed" : "flaky");
    if (report.failure.refused || number > retries) return end("failed");
    showRetry(path, number + 1);
  }
}
