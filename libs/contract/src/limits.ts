const KiB = 1024;
const MiB = 1024 * KiB;
const GiB = 1024 * MiB;

/** Every limit that an operator can set. `codeBytes` is `ONETAKE_MAX_CODE_BYTES`, and so on. */
export const LIMITS = {
  sessionCalls: { default: 32, about: "pending execute and step calls per session" },
  sessionCells: { default: 8, about: "pending REPL cells per session" },
  waitingCalls: { default: 1024, about: "pending calls with a waiting caller per tenant" },
  asyncCalls: { default: 100_000, about: "pending asynchronous calls per tenant" },
  keys: { default: 2_000_000, about: "idempotency keys per tenant" },
  keyAgeSec: { default: 24 * 60 * 60, about: "how long keys and answers are kept" },
  answerBytes: { default: 256 * MiB, about: "stored answers per tenant" },
  codeBytes: { default: 8 * MiB, about: "code, script and args of one call together" },
  resultBytes: { default: 16 * MiB, about: "the result of one call, as JSON" },
  outputBytes: { default: 256 * KiB, about: "text output of one call" },
  imageBytes: { default: 8 * MiB, about: "one REPL image" },
  cellImageBytes: { default: 16 * MiB, about: "images of one REPL cell" },
  fileBytes: { default: 64 * MiB, about: "one file" },
  sessionFiles: { default: 256, about: "files per session or throwaway call" },
  tenantFileBytes: { default: GiB, about: "files per tenant" },
  stateBytes: { default: 32 * MiB, about: "saved state per session" },
  memoryBytes: { default: 2 * GiB, about: "memory of one session" },
  sessions: { default: 10_000, about: "sessions per tenant" },
} as const;

export type Limits = Record<keyof typeof LIMITS, number>;

export const DEFAULT_LIMITS = /* @__PURE__ */ Object.fromEntries(
  /* @__PURE__ */ Object.entries(LIMITS).map(([name, limit]) => [name, limit.default]),
) as Limits;

export function limitSetting(limit: keyof Limits): string {
  return `ONETAKE_MAX_${limit.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
}

export const MAX_NAMED_EXECUTORS = 8;
export const MAX_STEPS = 1000;
export const MAX_RETRIES = 10;
export const MAX_CAPTURE_MS = 30 * 60 * 1000;
export const MAX_RETRY_AFTER_SEC = 8;
/** Files cross Redis and the sandbox's pipe in pieces of this size, so that none holds either up. */
export const CHUNK_BYTES = 512 * KiB;

/** JSON spells a control character in six bytes. */
const JSON_ESCAPE_FACTOR = 6;
const ENVELOPE_BYTES = 64 * KiB;

export interface TransportLimits {
  /** The body of a call. */
  callBodyBytes: number;
  /** The body of a request that may carry `storage_state`. */
  browserBodyBytes: number;
  /** One message out of a sandbox. */
  frameBytes: number;
}

/** Whatever fits a content limit also gets through the door. */
export function transportLimits(limits: Limits): TransportLimits {
  const callBodyBytes = limits.codeBytes * JSON_ESCAPE_FACTOR + ENVELOPE_BYTES;
  const reportBytes =
    limits.resultBytes + 2 * limits.cellImageBytes + 64 * limits.outputBytes + ENVELOPE_BYTES;
  return {
    callBodyBytes,
    browserBodyBytes: callBodyBytes + 2 * limits.stateBytes,
    frameBytes: Math.max(reportBytes, 2 * limits.stateBytes, 2 * CHUNK_BYTES),
  };
}
