/** Whether the caller's code ran: `no` is the only answer that makes a new attempt safe. */
export type Dispatched = "no" | "yes" | "unknown";

/** Every reason for an answer that is not a 200, with its usual message. */
export const REFUSALS = {
  invalid_request: "The request is not valid.",
  invalid_json: "The body is not valid JSON.",
  unsupported_media_type: "The Content-Type header is malformed.",
  unsupported_option: "That option is not supported.",
  idempotency_key_invalid: "Idempotency-Key must be 1 to 255 printable ASCII characters.",
  session_name_invalid:
    "A session name is 1 to 64 letters, digits, dots, underscores or hyphens, starts with a letter or digit, and does not start with ses_.",
  file_name_invalid:
    "A file name is 1 to 255 bytes, without slashes or control characters, and is not . or ..",
  script_invalid: "The script does not parse.",
  plan_digest_mismatch: "The script's steps differ from those of the replay being resumed.",
  unauthorized: "Send a valid API key as Authorization: Bearer <key>.",
  not_found: "There is no such route.",
  session_not_found: "There is no such session.",
  call_not_found: "There is no such call.",
  file_not_found: "There is no such file.",
  executor_not_found: "There is no such executor.",
  session_exists: "A session with that name exists.",
  session_asleep: "The session is asleep, so it has no page to show.",
  too_many_executors: "The session has its full number of named executors.",
  too_many_files: "The session holds its full number of files.",
  unkeyed_retry:
    "This looks like a retry of a request that already started, so it was not run again.",
  call_released: "The call was released before it started.",
  call_pending: "The call has not settled yet.",
  cancelled: "The call was cancelled before it started.",
  result_expired: "The call ran, but its answer is no longer stored.",
  session_restarted: "The session lost its browser, and its pages were loaded again or will be.",
  too_large: "The request is too large.",
  idempotency_key_reused: "That Idempotency-Key was used for a different request.",
  too_many_calls: "Too many calls are pending.",
  too_many_keys: "Too many idempotency keys are stored.",
  too_many_sessions: "Too many sessions exist.",
  storage_full: "Storage is full.",
  internal_error: "Onetake failed to handle the request.",
  queue_timeout: "The call waited longer than queue_timeout_sec and did not start.",
  browser_unavailable: "No browser could be started for the call.",
  worker_unavailable: "The session's worker did not answer in time.",
  store_unavailable: "Redis cannot be reached.",
  draining: "This replica is shutting down.",
} as const;

export type RefusalCode = keyof typeof REFUSALS;

export interface ErrorBody {
  code: RefusalCode;
  message: string;
  dispatched: Dispatched;
  hint?: string;
  details?: Record<string, unknown>;
  /** With `too_many_executors`. */
  executors?: unknown[];
}

const HINTS: Partial<Record<RefusalCode, string>> = {
  unkeyed_retry: "Send an Idempotency-Key header, and a retry gets the first attempt's answer.",
  idempotency_key_reused: "Use a new key for a new request.",
  session_restarted:
    'Check the page, then send the call again. A session created with on_restart:"continue" skips this notice.',
  draining: "Retry with the same Idempotency-Key; any replica can answer.",
  store_unavailable: "Retry with the same Idempotency-Key.",
};

export class Refusal extends Error {
  readonly body: ErrorBody;

  constructor(code: RefusalCode, overrides: Partial<Omit<ErrorBody, "code">> = {}) {
    const message = overrides.message ?? REFUSALS[code];
    super(message);
    this.name = "Refusal";
    const dispatched = code === "result_expired" ? "yes" : "no";
    this.body = { code, dispatched, hint: HINTS[code], ...overrides, message };
  }
}
