import type { Dispatched, FailureCode } from "@onetake/contract";

interface Kind {
  dispatched: Dispatched;
  /** Set-up errors and refusals are not retried: waiting cannot mend them. */
  retried: boolean;
  hint?: string;
}

const SET_UP = { dispatched: "no", retried: false } as const;

const KINDS = {
  step_timeout: { dispatched: "unknown", retried: true },
  action_failed: { dispatched: "yes", retried: true },
  assertion_failed: { dispatched: "yes", retried: true },
  navigation_failed: { dispatched: "yes", retried: true },
  exception: { dispatched: "yes", retried: true },
  tab_not_found: { dispatched: "no", retried: true },
  target_mismatch: { dispatched: "no", retried: true },
  target_ambiguous: {
    dispatched: "no",
    retried: true,
    hint: "Narrow the selector until it matches one element.",
  },
  syntax_error: SET_UP,
  selector_invalid: SET_UP,
  file_not_found: { ...SET_UP, hint: "Put the file among the session's files first." },
  no_snapshot: { ...SET_UP, hint: "Take a snapshot, and use a ref from it." },
  ref_unknown: { ...SET_UP, hint: "Use a ref from the last snapshot." },
  ref_stale: { ...SET_UP, hint: "Take a new snapshot, and use a ref from it." },
  capture_running: SET_UP,
  capture_unavailable: SET_UP,
  capture_not_running: SET_UP,
  unsupported_in_composite: SET_UP,
  capture_failed: { dispatched: "yes", retried: false },
  result_too_large: { dispatched: "yes", retried: false },
  result_not_serializable: { dispatched: "yes", retried: false },
  browser_crashed: { dispatched: "unknown", retried: false },
  timeout: { dispatched: "unknown", retried: false },
} satisfies Partial<Record<FailureCode, Kind>>;

export type StepErrorCode = keyof typeof KINDS;

export class StepError extends Error {
  readonly code: StepErrorCode;
  readonly kind: Kind;

  constructor(code: StepErrorCode, message: string, overrides?: Partial<Kind>) {
    super(message);
    this.code = code;
    this.kind = { ...KINDS[code], ...overrides };
  }
}
