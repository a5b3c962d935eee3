import { MAX_RETRY_AFTER_SEC, REFUSALS } from "@onetake/contract";
import { Deadline, retry } from "@onetake/deadline";
import { RequestError, type RequestErrorCode } from "./errors.ts";
import { exchange, jsonOf, Setback } from "./exchange.ts";
import type { HttpRequest, Reply } from "./http.ts";
import { withQuery } from "./paths.ts";

/** How requests are sent again. The longest pause is shorter than the server's grace period. */
export const RECONNECT_DEFAULTS = {
  reconnects: 5,
  firstPauseMs: 250,
  longestPauseMs: 4000,
} as const;

const DEFAULT_WAIT_MS = 240_000;
/** A connection may die in silence, so a long wait is renewed, before browsers give up at 300 s. */
const LONGEST_EXCHANGE_MS = 280_000;
/** A wait that lasted this long was ended by somebody's idle timeout, and not by a fault. */
const HELD_MS = 15_000;
const HEADER_TEXT = /^[\x20-\x7e]*$/;

/** Errors given without a look at the key, which say nothing of an earlier attempt under it. */
const BLIND_TO_KEY: readonly RequestErrorCode[] = [
  "connection_failed",
  "draining",
  "internal_error",
  "store_unavailable",
  "unauthorized",
];

export interface Connection {
  url: string;
  apiKey: string;
  /** How often in a row a request that failed on its way is sent again. */
  reconnects?: number;
}

export interface Request {
  json?: unknown;
  bytes?: HttpRequest["body"];
  idempotencyKey?: string;
  respondAsync?: boolean;
  signal?: AbortSignal;
  /** How long the server may take, over all attempts. */
  waitMs?: number;
}

export interface ListPage<Item> {
  items: Item[];
  /** Where the next page begins, if there is one. */
  next_offset?: number;
}

type Method = "GET" | "POST" | "PUT" | "DELETE";

/** Sends requests that are safe to repeat, and repeats them until they are answered. */
export class Transport {
  readonly url: string;
  readonly #apiKey: string;
  readonly #reconnects: number;

  constructor({ url, apiKey, reconnects = RECONNECT_DEFAULTS.reconnects }: Connection) {
    if (!/^https?:\/\/[^@?#]+$/i.test(url) || !URL.canParse(url)) {
      throw new TypeError("The URL of Onetake must look like http://127.0.0.1:7070.");
    }
    if (!HEADER_TEXT.test(apiKey.trim())) {
      throw new TypeError("The API key must be printable ASCII.");
    }
    this.url = url.trimEnd().replace(/\/$/, "");
    this.#apiKey = apiKey.trim();
    this.#reconnects = reconnects;
  }

  async json<T>(method: Method, path: string, request?: Request): Promise<T> {
    return jsonOf(await this.send(method, path, request));
  }

  async list<Item>(path: string, query: object): Promise<ListPage<Item>> {
    const reply = await this.send("GET", withQuery(path, query));
    const items = jsonOf<Item[]>(reply);
    if (reply.headers["x-has-more"] !== "true") return { items };
    return { items, next_offset: Number(reply.headers["x-next-offset"]) };
  }

  async listAll<Item>(path: string): Promise<Item[]> {
    const items: Item[] = [];
    for (let offset: number | undefined = 0; offset !== undefined; ) {
      const page: ListPage<Item> = await this.list(path, { offset });
      items.push(...page.items);
      offset = page.next_offset;
    }
    return items;
  }

  async send(method: Method, path: string, request: Request = {}): Promise<Reply> {
    const { json, bytes, signal, waitMs = DEFAULT_WAIT_MS } = request;
    const body = json === undefined ? bytes : JSON.stringify(json);
    const init = { method, headers: this.headersOf(request), body, signal };
    const deadline = new Deadline(waitMs, "The request");
    let failuresInARow = 0;
    let mayHaveRun = false;
    let last: Setback | undefined;
    try {
      return await retry(
        {
          retries: Number.POSITIVE_INFINITY,
          deadline,
          signal,
          onAttempt: ({ error, durationMs }) => {
            if (!(error instanceof Setback)) return;
            last = error;
            mayHaveRun ||= error.error.dispatched !== "no";
            failuresInARow = durationMs < HELD_MS ? failuresInARow + 1 : 1;
          },
          isRetryable: (error) =>
            error instanceof Setback && error.retryable && failuresInARow <= this.#reconnects,
          delayMs: (error) => pauseMs(error as Setback, failuresInARow),
        },
        () => exchange(this.url + path, init, Math.min(deadline.remainingMs, LONGEST_EXCHANGE_MS)),
      );
    } catch (error) {
      if (signal?.aborted || !last) throw error;
      if (mayHaveRun && BLIND_TO_KEY.includes(last.error.code)) last.error.dispatched = "unknown";
      last.error.idempotencyKey = request.idempotencyKey;
      throw last.error;
    }
  }

  private headersOf({
    json,
    bytes,
    idempotencyKey,
    respondAsync,
  }: Request): HttpRequest["headers"] {
    if (!HEADER_TEXT.test(idempotencyKey ?? "")) {
      const code = "idempotency_key_invalid";
      throw new RequestError({ code, message: REFUSALS[code], dispatched: "no" });
    }
    return {
      authorization: `Bearer ${this.#apiKey}`,
      ...(json !== undefined && { "content-type": "application/json" }),
      ...(bytes !== undefined && { "content-type": "application/octet-stream" }),
      ...(idempotencyKey !== undefined && { "idempotency-key": idempotencyKey }),
      ...(respondAsync && { prefer: "respond-async" }),
    };
  }
}

function pauseMs({ retryAfterMs }: Setback, failuresInARow: number): number {
  const { firstPauseMs, longestPauseMs } = RECONNECT_DEFAULTS;
  const backoffMs = Math.min(firstPauseMs * 2 ** (failuresInARow - 1), longestPauseMs);
  const askedMs = Math.min(retryAfterMs, MAX_RETRY_AFTER_SEC * 1000);
  return Math.max(backoffMs * (1 - Math.random() / 4), askedMs);
}

/** Not `randomUUID`, which a page served over plain HTTP lacks. */
export function newIdempotencyKey(): string {
  const words = crypto.getRandomValues(new Uint32Array(4));
  return Array.from(words, (word) => word.toString(16).padStart(8, "0")).join("");
}
