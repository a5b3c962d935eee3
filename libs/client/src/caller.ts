import {
  type AcceptedCall,
  type ActionAnswer,
  type BatchAnswer,
  type batchRequest,
  type CallAnswer,
  type CallKind,
  type callFields,
  DEFAULT_TIMEOUT_SEC,
  defaultQueueTimeoutSec,
  type ExecuteAnswer,
  type executeRequest,
  MAX_COMPOSITE_TIMEOUT_SEC,
  type ReplAnswer,
  type ReplayAnswer,
  type replayRequest,
  type replRequest,
  type StepInput,
  type throwawayBatchRequest,
  type throwawayExecuteRequest,
  type throwawayReplayRequest,
} from "@onetake/contract";
import type { input } from "zod";
import { type Code, codeText } from "./code.ts";
import { CallError, RequestError } from "./errors.ts";
import { callPath } from "./paths.ts";
import { newIdempotencyKey, type Transport } from "./transport.ts";

/** What the server may take beyond a call's time in the queue and its own timeout. */
const MARGIN_SEC = 30;
const CANCEL_WAIT_MS = 8000;

type Steps = { steps: StepInput[] };

export interface ThrowawayRequests {
  execute: input<typeof throwawayExecuteRequest>;
  batch: Omit<input<typeof throwawayBatchRequest>, "steps"> & Steps;
  replay: input<typeof throwawayReplayRequest>;
}

export interface SessionRequests {
  execute: input<typeof executeRequest>;
  batch: Omit<input<typeof batchRequest>, "steps"> & Steps;
  replay: input<typeof replayRequest>;
  repl: input<typeof replRequest>;
  action: StepInput & input<typeof callFields>;
}

interface Answers {
  execute: ExecuteAnswer;
  batch: BatchAnswer;
  replay: ReplayAnswer;
  repl: ReplAnswer;
  action: ActionAnswer;
}

/** The answer to any kind of call. */
export type Answer = CallAnswer & Partial<ExecuteAnswer & ReplAnswer & ActionAnswer & ReplayAnswer>;

export interface CallOptions<Raise extends boolean = boolean> {
  /** Made up when absent. Give your own for a call that must survive a restart of this process. */
  idempotencyKey?: string;
  /** Cancels the call on the server, then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** With `false`, a call that started and failed is returned, not thrown. */
  raiseOnFailure?: Raise;
}

/** A request's fields but the `Given` ones, beside the client's own options. */
export type Options<Request, Given extends string, Raise extends boolean = boolean> = Omit<
  Request,
  Given | "defer"
> &
  CallOptions<Raise>;

export type Executed<Result> = Omit<ExecuteAnswer, "result"> & { result: Result };

/** Makes calls, on one session or in throwaway browsers. */
export abstract class Caller<Requests extends Record<keyof ThrowawayRequests, object>> {
  protected readonly transport: Transport;

  constructor(transport: Transport) {
    this.transport = transport;
  }

  /** Runs Playwright code, at most once. */
  async execute<Result = unknown, Args = undefined, Raise extends boolean = true>(
    code: Code<Result, Args>,
    options?: Options<Requests["execute"], "code" | "args", Raise> & { args?: Args },
  ): Promise<Executed<Raise extends true ? Result : Result | null>> {
    const answer = await this.call("execute", { ...options, code: codeText(code) });
    return answer as Executed<Result> & Executed<never>;
  }

  /** Runs steps in order, under one key and one deadline. */
  batch(steps: StepInput[], options?: Options<Requests["batch"], "steps">): Promise<BatchAnswer> {
    return this.call("batch", { ...options, steps });
  }

  /** Runs the text of an `.ad` script. */
  replay(script: string, options?: Options<Requests["replay"], "script">): Promise<ReplayAnswer> {
    return this.call("replay", { ...options, script });
  }

  /** Queues a call and returns at once. `calls.wait` gives its answer. */
  async submit<Kind extends keyof Requests & CallKind>(
    kind: Kind,
    request: Requests[Kind] & Pick<CallOptions, "idempotencyKey">,
  ): Promise<AcceptedCall> {
    const { idempotencyKey = newIdempotencyKey(), ...json } = request as CallOptions;
    const path = this.pathOf(kind);
    return this.transport.json("POST", path, { json, idempotencyKey, respondAsync: true });
  }

  protected abstract pathOf(kind: CallKind): string;

  protected async call<Kind extends CallKind>(kind: Kind, request: object): Promise<Answers[Kind]> {
    const {
      idempotencyKey = newIdempotencyKey(),
      signal,
      raiseOnFailure = true,
      ...json
    } = request as CallOptions & input<typeof callFields>;
    if (json.defer) {
      const message = "defer: a call that is waited for cannot be deferred";
      throw new RequestError({ code: "invalid_request", message, dispatched: "no" });
    }
    signal?.throwIfAborted();
    const path = this.pathOf(kind);
    const waitMs = longestWaitSec(kind, json) * 1000;
    const answer = await this.transport
      .json<Answers[Kind] & CallAnswer>("POST", path, { json, idempotencyKey, signal, waitMs })
      .catch(async (error: unknown) => {
        // Should the cancel fail too, the server stops the call at its timeout.
        if (signal?.aborted) await this.cancel(path, json, idempotencyKey).catch(() => {});
        throw error;
      });
    if (raiseOnFailure && !answer.success) throw new CallError(answer, idempotencyKey);
    return answer;
  }

  /** A deferred repeat names the call, and runs nothing if the first request never arrived. */
  private async cancel(path: string, request: object, idempotencyKey: string): Promise<void> {
    const waitMs = CANCEL_WAIT_MS;
    const json = { ...request, defer: true };
    const call = await this.transport.json<AcceptedCall>("POST", path, {
      json,
      idempotencyKey,
      waitMs,
    });
    await this.transport.send("POST", `${callPath(call.call_id)}/cancel`, { waitMs });
  }
}

function longestWaitSec(kind: CallKind, request: input<typeof callFields>): number {
  // A script may name a timeout of its own, which only the server reads.
  const usualTimeoutSec = kind === "replay" ? MAX_COMPOSITE_TIMEOUT_SEC : DEFAULT_TIMEOUT_SEC;
  const queueSec = request.queue_timeout_sec ?? defaultQueueTimeoutSec(kind, false);
  return (
    Math.max(0, Number(queueSec) + Number(request.timeout_sec ?? usualTimeoutSec) || 0) + MARGIN_SEC
  );
}
