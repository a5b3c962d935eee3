import type { CallAnswer, Dispatched, FailureCode, RefusalCode } from "@onetake/contract";

/** The server's refusals, and two ways in which no answer of Onetake's arrived. */
export type RequestErrorCode = RefusalCode | "connection_failed" | "unexpected_response";

interface Problem<Code> {
  code: Code;
  message: string;
  dispatched: Dispatched;
  hint?: string;
}

export abstract class OnetakeError<Code extends string = string> extends Error {
  readonly code: Code;
  /** Whether the code ran. Only `no` makes it safe to send it again under a new key. */
  dispatched: Dispatched;
  readonly hint: string | undefined;
  /** The key of the call, under which it can be asked for again without a second run. */
  idempotencyKey: string | undefined;

  constructor({ code, message, dispatched, hint }: Problem<Code>, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.dispatched = dispatched;
    this.hint = hint;
  }
}

/** The request was refused, or got no answer. */
export class RequestError extends OnetakeError<RequestErrorCode> {
  override readonly name = "RequestError";
  readonly status: number | undefined;
  readonly details: Record<string, unknown> | undefined;

  constructor(
    problem: Problem<RequestErrorCode> & { status?: number; details?: Record<string, unknown> },
    options?: ErrorOptions,
  ) {
    super(problem, options);
    this.status = problem.status;
    this.details = problem.details;
  }
}

/** The call started and did not succeed. */
export class CallError<Answer extends CallAnswer = CallAnswer> extends OnetakeError<FailureCode> {
  override readonly name = "CallError";
  /** The whole answer, with its output, attempts and progress. */
  readonly answer: Answer;

  constructor(answer: Answer, idempotencyKey: string) {
    super({
      code: answer.error_code ?? "exception",
      message: answer.error ?? "The call failed.",
      dispatched: answer.dispatched ?? "unknown",
      hint: answer.hint,
    });
    this.answer = answer;
    this.idempotencyKey = idempotencyKey;
  }
}
