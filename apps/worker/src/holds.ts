import { cutShort, type Failure } from "@onetake/contract";
import type { StopReason } from "@onetake/store";

const STOP_MESSAGES: Record<StopReason, string> = {
  cancelled: "The call was cancelled.",
  abandoned: "The call was stopped because its last caller had left.",
  reset: "The cell was cancelled by a reset.",
  session_deleted: "The call was cancelled because its session was deleted.",
  executor_deleted: "The call was cancelled because its executor was deleted.",
};

export function stopFailure(reason: StopReason): Failure {
  return cutShort("cancelled", STOP_MESSAGES[reason]);
}

/** A worker's grip on one call or session. Its token fences every write about it. */
export class Hold {
  readonly token: number;
  readonly release: () => void;
  stoppedWith: Failure | undefined;
  onStop: ((failure: Failure) => void) | undefined;

  constructor(token: number, release: () => void) {
    this.token = token;
    this.release = release;
  }

  stop(failure: Failure): void {
    if (this.stoppedWith) return;
    this.stoppedWith = failure;
    this.onStop?.(failure);
  }
}

/**
 * A hold is opened before Redis is asked for anything, and released when the work on it has ended in
 * any way. Heartbeats list the open ones, and Redis takes back the rest, so nothing can be forgotten.
 */
export class Holds {
  lastToken = 0;
  readonly byToken = new Map<number, Hold>();

  open(): Hold {
    const token = ++this.lastToken;
    const hold = new Hold(token, () => this.byToken.delete(token));
    this.byToken.set(token, hold);
    return hold;
  }
}
