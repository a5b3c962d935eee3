import type { Failure } from "@onetake/contract";

/** A failure that we have put into words already, as against whatever user code throws. */
export class CallFailure extends Error {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(failure.error);
    this.failure = failure;
    this.stack = undefined;
  }
}
