import type { Aftermath, Start, Ticket } from "@onetake/store";
import type { Report } from "@onetake/wire";
import type { Hold } from "../holds.ts";
import { prepareLane } from "../pool.ts";
import type { ShiftContext } from "../shift-context.ts";
import type { Stage } from "../stage.ts";

/** What a lane needs of its session. */
export interface LaneHost {
  /** Undefined if the session did not open. */
  readonly opened: Promise<Stage | undefined>;
  readonly isLeaving: boolean;
  readonly id: string;
  readonly epoch: number;
  readonly revision: number;
  sync(stage: Stage): Promise<void>;
  /** Acts on what a call's report says of the session. */
  conclude(stage: Stage, report: Report): Promise<Aftermath>;
  fail(err: unknown): Promise<undefined>;
}

/** Runs one executor's calls, one at a time. Their order is Redis's: a job here is only a hint. */
export class Lane {
  /** The executor is known to be up. */
  isReady = false;
  /** Resolves once no call is starting or running. */
  running: Promise<unknown> = Promise.resolve();
  private readonly shift: ShiftContext;
  private readonly host: LaneHost;
  private readonly name: string;
  private working: Promise<void> | undefined;
  private current: string | undefined;
  private hint: string | undefined;

  constructor(shift: ShiftContext, host: LaneHost, name: string) {
    this.shift = shift;
    this.host = host;
    this.name = name;
  }

  get isIdle(): boolean {
    return this.working === undefined;
  }

  offer(callId: string): void {
    if (callId === this.current) return;
    this.hint = callId;
    this.working ??= this.work();
  }

  async idle(): Promise<void> {
    while (this.working) await this.working;
  }

  private async work(): Promise<void> {
    while (this.hint !== undefined) {
      this.current = this.hint;
      this.hint = undefined;
      const next = await this.attempt(this.current).catch((err) => this.host.fail(err));
      this.hint = next ?? this.hint;
    }
    this.current = undefined;
    this.working = undefined;
  }

  /** Tries to run a call and those behind it, and returns the one to try next, if Redis named one. */
  private async attempt(call: string): Promise<string | undefined> {
    const { host } = this;
    const stage = await host.opened;
    if (!stage || host.isLeaving) return undefined;
    if (!this.isReady && !(await this.prepare(stage, call))) return undefined;

    const ran = this.runFrom(stage, call);
    this.running = ran.catch(() => {});
    const last = await ran;
    if (last?.outcome === "stale") await host.sync(stage);
    return last?.next;
  }

  /** Says whether `call` may go on to start. */
  private async prepare({ sandbox }: Stage, call: string): Promise<boolean> {
    const { host, shift } = this;
    this.isReady = await prepareLane(sandbox, this.name, false).then(
      () => true,
      () => false,
    );
    if (host.isLeaving) return false;
    if (this.isReady) return true;
    // A sandbox in which no executor starts is of no more use.
    await sandbox.destroy();
    await shift.store.runs.releaseUnready({
      call,
      worker: shift.workerId,
      session: host.id,
      epoch: host.epoch,
    });
    return false;
  }

  /** Goes on for as long as settling one call starts another. Gives the start that was not made. */
  private async runFrom(
    stage: Stage,
    call: string,
  ): Promise<Exclude<Start, { outcome: "started" }> | undefined> {
    const { host, shift } = this;
    const isReady = (): boolean => this.isReady && !host.isLeaving;
    let hold = shift.holds.open();
    try {
      let start: Start | undefined = await shift.store.runs.start({ call, ...this.ticket(hold) });
      while (start?.outcome === "started") {
        const { ending, report } = await stage.perform(start, hold);
        this.isReady = report.laneReady;
        const aftermath = await host.conclude(stage, report);
        const ended = hold;
        hold = shift.holds.open();
        aftermath.next = { ticket: this.ticket(hold), isReady };
        try {
          start = (await shift.store.runs.settle(start.call, ending, aftermath)).next;
        } finally {
          ended.release();
        }
      }
      return start;
    } finally {
      hold.release();
    }
  }

  private ticket({ token }: Hold): Ticket {
    const { id: session, epoch, revision } = this.host;
    return { worker: this.shift.workerId, token, session, epoch, lane: this.name, revision };
  }
}
