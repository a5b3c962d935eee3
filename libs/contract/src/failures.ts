import type { Dispatched } from "./refusals.ts";

/** Why a call that started did not succeed. */
export const CALL_FAILURE_CODES = [
  "syntax_error",
  "exception",
  "timeout",
  "cancelled",
  "worker_lost",
  "executor_crashed",
  "browser_crashed",
  "result_not_serializable",
  "result_too_large",
] as const;

/** Why a step failed, beside the reasons above. */
export const STEP_FAILURE_CODES = [
  "step_timeout",
  "action_failed",
  "assertion_failed",
  "navigation_failed",
  "selector_invalid",
  "target_ambiguous",
  "target_mismatch",
  "no_snapshot",
  "ref_unknown",
  "ref_stale",
  "tab_not_found",
  "file_not_found",
  "capture_running",
  "capture_not_running",
  "capture_unavailable",
  "capture_failed",
  "unsupported_in_composite",
] as const;

export type FailureCode = (typeof CALL_FAILURE_CODES)[number] | (typeof STEP_FAILURE_CODES)[number];

export interface Failure {
  error: string;
  error_code: FailureCode;
  dispatched: Dispatched;
  hint?: string;
}

/** The failure of code that was ended from outside, wherever it had got to. */
export function cutShort(code: FailureCode, error: string): Failure {
  return { error, error_code: code, dispatched: "unknown" };
}

export function timedOut(timeoutMs: number): Failure {
  return cutShort(
    "timeout",
    `The call did not finish within its ${timeoutMs / 1000} s and was stopped.`,
  );
}
