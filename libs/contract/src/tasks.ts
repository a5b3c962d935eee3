import type { PlannedStep } from "./plans.ts";
import type { BrowserOptions } from "./sessions.ts";

/** A call's request as it is stored and handed to a sandbox: checked, with every default filled in. */
export type Task = ExecuteTask | ReplTask | StepsTask;

export interface ExecuteTask {
  kind: "execute";
  code: string;
  args?: unknown;
  retries: number;
  retry_delay_ms: number;
  browser?: BrowserOptions;
}

export interface ReplTask {
  kind: "repl";
  code: string;
  reset: boolean;
}

export interface StepsTask {
  kind: "action" | "batch" | "replay";
  /** The whole plan, also when it is resumed. */
  steps: PlannedStep[];
  /** The first step to run, counted from 1. */
  from: number;
  /** Texts that must not appear in anything reported. */
  secrets: string[];
  script?: { path: string; plan_digest: string };
  browser?: BrowserOptions;
}

/** The lane, and the executor, of REPL cells. No named executor can be spelled so. */
export const REPL_LANE = ".repl";
