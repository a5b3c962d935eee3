import type { ErrorBody } from "@onetake/contract";
import { sendHttp } from "#http";
import { RequestError } from "./errors.ts";
import { CONNECT_TIMEOUT, type HttpRequest, type Reply } from "./http.ts";

/** Failures to connect, which prove that the request was not sent. */
const NOT_SENT = new Set(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", CONNECT_TIMEOUT]);

/** A failed exchange, with what the server said about sending it again. */
export class Setback extends Error {
  readonly error: RequestError;
  readonly retryable: boolean;
  readonly retryAfterMs: number;

  constructor(error: RequestError, retryable: boolean, retryAfterMs = 0) {
    super(error.message);
    this.error = error;
    this.retryable = retryable;
    this.retryAfterMs = retryAfterMs;
  }
}

/** One request and its whole reply. Anything but a 2xx is a `Setback`. */
export async function exchange(url: string, request: HttpRequest, waitMs: number): Promise<Reply> {
  const { signal } = request;
  signal?.throwIfAborted();
  // Not `AbortSignal.any`: on Node 20 it lets a timeout signal be collected before it fires.
  const ending = new AbortController();
  const end = (): void => ending.abort(new Error("no answer in time"));
  const timer = setTimeout(end, waitMs);
  signal?.addEventListener("abort", end);
  let reply: Reply;
  try {
    reply = await sendHttp(url, { ...request, signal: ending.signal });
  } catch (error) {
    signal?.throwIfAborted();
    throw connectionFailure(url, error as Error);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", end);
  }
  if (reply.status >= 300) throw refusal(reply);
  return reply;
}

export function jsonOf<T>(reply: Reply): T {
  const value = parse(reply);
  if (value === undefined) throw foreignReply(reply);
  return value as T;
}

function parse({ bytes }: Reply): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
}

function connectionFailure(url: string, error: Error): Setback {
  const { code = "", message } = (error.cause ?? error) as Error & { code?: string };
  const failure = new RequestError(
    {
      code: "connection_failed",
      message: `Onetake at ${new URL(url).origin} did not answer: ${message || code}.`,
      dispatched: NOT_SENT.has(code) ? "no" : "unknown",
    },
    { cause: error },
  );
  return new Setback(failure, true);
}

function refusal(reply: Reply): Setback {
  const { status, headers } = reply;
  const body = parse(reply) as ErrorBody | null | undefined;
  const error = body?.dispatched ? new RequestError({ ...body, status }) : foreignReply(reply);
  const retryable =
    (status === 408 || status === 429 || status >= 500) &&
    headers["x-should-retry"] !== "false" &&
    error.code !== "queue_timeout";
  return new Setback(error, retryable, 1000 * Number(headers["retry-after"]) || 0);
}

function foreignReply({ status }: Reply): RequestError {
  return new RequestError({
    code: "unexpected_response",
    message: `The server answered ${status}, but not as Onetake does.`,
    hint: "Check the URL, and any proxy in front of Onetake.",
    dispatched: "unknown",
    status,
  });
}
