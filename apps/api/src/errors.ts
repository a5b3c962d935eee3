import {
  type Dispatched,
  LIMITS,
  type Limits,
  limitSetting,
  Refusal,
  type RefusalCode,
} from "@onetake/contract";
import { StoreUnavailable } from "@onetake/store";
import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";

export const STATUS: Record<RefusalCode, number> = {
  invalid_request: 400,
  invalid_json: 400,
  unsupported_option: 400,
  idempotency_key_invalid: 400,
  session_name_invalid: 400,
  file_name_invalid: 400,
  script_invalid: 400,
  plan_digest_mismatch: 400,
  unauthorized: 401,
  not_found: 404,
  session_not_found: 404,
  call_not_found: 404,
  file_not_found: 404,
  executor_not_found: 404,
  session_exists: 409,
  session_asleep: 409,
  too_many_executors: 409,
  too_many_files: 409,
  unkeyed_retry: 409,
  call_released: 409,
  call_pending: 409,
  cancelled: 409,
  result_expired: 410,
  session_restarted: 412,
  too_large: 413,
  unsupported_media_type: 415,
  idempotency_key_reused: 422,
  too_many_calls: 429,
  too_many_keys: 429,
  too_many_sessions: 429,
  storage_full: 429,
  internal_error: 500,
  queue_timeout: 503,
  browser_unavailable: 503,
  worker_unavailable: 503,
  store_unavailable: 503,
  draining: 503,
};

/** Short enough that a keyed retry comes back within the grace period. */
const RETRY_AFTER_SEC = 1;

/** A refusal that names the limit and its setting. */
export function overLimit(code: RefusalCode, limit: keyof Limits, limits: Limits): Refusal {
  const setting = limitSetting(limit);
  return new Refusal(code, {
    message: `Over the limit of ${limits[limit]} on ${LIMITS[limit].about} (${setting}).`,
    details: { limit: limits[limit], setting },
  });
}

function isKeyed(request: FastifyRequest): boolean {
  return request.headers["idempotency-key"] !== undefined;
}

/** With a key, an earlier attempt may have run, whatever became of this one. */
function dispatchedAfterFault(request: FastifyRequest, mayHaveActed: boolean): Dispatched {
  return request.method === "POST" && (mayHaveActed || isKeyed(request)) ? "unknown" : "no";
}

function refusalFor(error: unknown, request: FastifyRequest): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof StoreUnavailable) {
    return new Refusal("store_unavailable", {
      dispatched: dispatchedAfterFault(request, error.sent),
    });
  }
  const { statusCode = 500, message } = error as FastifyError;
  if (statusCode === 413) {
    return new Refusal("too_large", {
      message: `The body is over ${request.routeOptions.bodyLimit} bytes.`,
    });
  }
  if (statusCode === 415) return new Refusal("unsupported_media_type");
  if (statusCode < 500) return new Refusal("invalid_request", { message });
  request.log.error({ err: error }, "A request failed");
  return new Refusal("internal_error", { dispatched: dispatchedAfterFault(request, true) });
}

/** Whatever was thrown, the caller gets a typed answer. */
export function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const { body } = refusalFor(error, request);
  const status = STATUS[body.code];
  const namesItsCall = isKeyed(request) || request.routeOptions.url?.startsWith("/calls/");
  const mayRepeatUnkeyedCall = body.dispatched !== "no" && !namesItsCall;
  if (status === 409 || status === 500 || mayRepeatUnkeyedCall)
    reply.header("x-should-retry", "false");
  if (status === 429 || status === 503) reply.header("retry-after", RETRY_AFTER_SEC);
  if (status === 401) reply.header("www-authenticate", "Bearer");
  void reply.code(status).type("application/json").send(body);
}
