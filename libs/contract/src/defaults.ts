export const DEFAULT_TIMEOUT_SEC = 60;
export const MAX_TIMEOUT_SEC = 300;
export const MAX_COMPOSITE_TIMEOUT_SEC = 3600;
export const DEFAULT_STEP_TIMEOUT_MS = 10_000;

export const RETRY_DEFAULTS = { retries: 0, retry_delay_ms: 2000 } as const;

export const DEFAULT_EXECUTOR = "default";
export const DEFAULT_GRACE_MS = 10_000;
export const DEFAULT_LEASE_MS = 10_000;
export const DEFAULT_SLEEP_AFTER_SEC = 300;
export const DEFAULT_NAMED_SESSION_TIMEOUT_SEC = 7 * 24 * 60 * 60;
export const DEFAULT_UNNAMED_SESSION_TIMEOUT_SEC = 600;
export const DEFAULT_VIEWPORT = { width: 1280, height: 720 } as const;

export const CALL_KINDS = ["execute", "repl", "action", "batch", "replay"] as const;
export type CallKind = (typeof CALL_KINDS)[number];

export function hasSteps(kind: CallKind): boolean {
  return kind !== "execute" && kind !== "repl";
}

export function isComposite(kind: CallKind): kind is "batch" | "replay" {
  return kind === "batch" || kind === "replay";
}

/** A waited-for composite queues briefly, so that its answer comes within `timeout_sec` + 30 s. */
export function defaultQueueTimeoutSec(kind: CallKind, asynchronous: boolean): number {
  if (asynchronous) return 24 * 60 * 60;
  return isComposite(kind) ? 25 : 300;
}
