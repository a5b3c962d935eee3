import {
  cutShort,
  DEFAULT_EXECUTOR,
  type Failure,
  type FailureCode,
  hasSteps,
  type Task,
  timedOut,
} from "@onetake/contract";
import type { Ending, Start, StartedCall } from "@onetake/store";
import {
  ChannelClosed,
  changes,
  DONE,
  type Report,
  type Run,
  report as reportSchema,
  stepProgress,
} from "@onetake/wire";
import { checkedJson } from "./checked-json.ts";
import { redacted, withDenials } from "./denials.ts";
import type { Hold } from "./holds.ts";
import type { Keeper } from "./keeping/keeper.ts";
import type { Sandbox, Ending as SandboxEnding } from "./sandbox/index.ts";
import type { ShiftContext } from "./shift-context.ts";
import { StepJournal } from "./step-journal.ts";

/** How long a supervisor has to stop code by itself. It shares a sandbox with that code. */
const SUPERVISOR_MARGIN_MS = 5000;

const FAILURE_BY_CAUSE: Record<SandboxEnding["cause"], FailureCode> = {
  memory: "browser_crashed",
  crashed: "browser_crashed",
  destroyed: "browser_crashed",
  lease: "worker_lost",
};

type Started = Extract<Start, { outcome: "started" }>;

export interface Performance {
  ending: Ending;
  report: Report;
}

/** A sandbox while it serves one session or one throwaway call. */
export class Stage {
  readonly sandbox: Sandbox;
  readonly keeper: Keeper;
  private readonly shift: ShiftContext;
  private readonly journals = new Map<string, StepJournal>();

  constructor(shift: ShiftContext, sandbox: Sandbox, keeper: Keeper) {
    this.shift = shift;
    this.sandbox = sandbox;
    this.keeper = keeper;
    sandbox.serve({
      changed: (message, bytes) => {
        keeper.take(changes.parse(message), bytes);
        return DONE;
      },
      stepDone: async (message, bytes) => {
        const progress = stepProgress.parse(message);
        await this.journals.get(progress.callId)?.record(progress, bytes);
        return DONE;
      },
    });
  }

  /** Runs a started call. When this resolves, its code has ended or is dead. */
  async perform(started: Started, hold: Hold): Promise<Performance> {
    const { call } = started;
    const task =
      hasSteps(call.kind) || !call.session
        ? (JSON.parse(started.task.toString()) as Task)
        : undefined;
    const journal = task && "steps" in task ? new StepJournal(this.shift, call, task) : undefined;
    if (journal) this.journals.set(call.id, journal);
    if (task && !call.session)
      this.sandbox.useUpstream("browser" in task ? task.browser?.proxy : undefined);

    const { lease } = this.shift;
    if (started.confirmed && !lease.isTrusted) await lease.regained();
    const objection = this.whyNotRun(started, hold);
    const ledger = this.keeper.openLedger();
    const begunAt = performance.now();
    const { report, result } = objection ? notRun(objection) : await this.run(started, hold);
    const durationMs = performance.now() - begunAt;
    this.journals.delete(call.id);

    const kept = await this.keeper.closeLedger(ledger, report.own);
    if (report.spent && call.session)
      Object.assign(kept, { durability: "unknown", warning: undefined });
    const denials = this.sandbox.takeDenials(report.failure?.error);
    const { failure, execute, repl } = withDenials(
      report,
      journal && report.failure ? await redacted(denials, this.sandbox) : denials,
    );
    const steps = journal && {
      task: journal.task,
      completed: journal.completed,
      failed: report.failedStep,
    };
    return { report, ending: { failure, durationMs, kept, result, execute, repl, steps } };
  }

  close(): void {
    this.sandbox.serve(undefined);
    this.keeper.close();
  }

  private whyNotRun({ confirmed }: Started, hold: Hold): Failure | undefined {
    if (!confirmed)
      return cutShort("cancelled", "Too few Redis replicas confirmed the start, so nothing ran.");
    if (this.shift.lease.isOver) return cutShort("worker_lost", "The worker's lease ended.");
    return hold.stoppedWith;
  }

  private async run(
    { call, task }: Started,
    hold: Hold,
  ): Promise<{ report: Report; result?: Buffer }> {
    const { channel } = this.sandbox;
    let forcedWith: Failure | undefined;
    const force = (failure: Failure): void => {
      forcedWith ??= failure;
      void this.sandbox.destroy();
    };
    const timers = [
      setTimeout(() => force(timedOut(call.timeout_ms)), call.timeout_ms + SUPERVISOR_MARGIN_MS),
    ];
    hold.onStop = (failure) => {
      channel.notify("stop", { callId: call.id, failure });
      timers.push(setTimeout(force, SUPERVISOR_MARGIN_MS, failure));
    };

    this.sandbox.beginCall();
    try {
      const { value, bytes } = await channel.request("run", runOf(call), task);
      return {
        report: reportSchema.parse(value),
        result: checkedJson(bytes, this.shift.config.limits.resultBytes),
      };
    } catch (error) {
      if (!(error instanceof ChannelClosed)) {
        // Not the error itself: it comes from the sandbox, and may quote the code.
        this.shift.config.log.warn({ call: call.id }, "A sandbox gave no valid report");
        force(
          cutShort(
            "executor_crashed",
            `The sandbox could not report on the call: ${(error as Error).message.slice(0, 300)}`,
          ),
        );
      }
      const { cause, description } = await this.sandbox.ended;
      const failure =
        forcedWith ?? hold.stoppedWith ?? cutShort(FAILURE_BY_CAUSE[cause], description);
      return { report: { failure, laneReady: false, spent: true } };
    } finally {
      this.sandbox.endCall();
      hold.onStop = undefined;
      timers.forEach(clearTimeout);
    }
  }
}

function runOf({
  id,
  kind,
  lane = DEFAULT_EXECUTOR,
  timeout_ms,
  session,
  generation,
}: StartedCall): Run {
  return { callId: id, kind, lane, timeoutMs: timeout_ms, throwaway: !session, generation };
}

function notRun(failure: Failure): { report: Report; result?: Buffer } {
  const repl = { content: [], content_truncated: false };
  return { report: { failure: { ...failure, dispatched: "no" }, repl, laneReady: true } };
}
