import {
  type Attempt,
  IN_COMPOSITE,
  isComposite,
  type PlannedStep,
  type StepsTask,
} from "@onetake/contract";
import { Deadline, DeadlineExceeded, retry } from "@onetake/deadline";
import { type Redactor, redactor } from "@onetake/script";
import type { Report } from "@onetake/wire";
import { CallFailure } from "../executor/call-failure.ts";
import { serialize } from "../executor/serialize.ts";
import { attemptStep, callTimeout, RunawayStep } from "./attempt.ts";
import { askSupervisor, redactorForFailures, type StepHost } from "./host.ts";
import { explain } from "./playwright-errors.ts";
import { Scope } from "./scope.ts";
import { takeSnapshot } from "./snapshot.ts";
import { StepError, type StepErrorCode } from "./step-error.ts";

const MAX_ERROR_CHARS = 2000;
const DIVERGENCE_SNAPSHOT_MS = 3000;

export interface StepsReport extends Pick<Report, "failure" | "failedStep" | "wantsSleep"> {
  /** A step is still at work, so the executor must be killed before the call is answered. */
  abandon?: boolean;
}

/** Runs an action, a batch or a replay, as far as its first failure. */
export function runSteps(task: StepsTask, host: StepHost): Promise<StepsReport> {
  return new StepRun(task, host).run();
}

function isRead(planned: PlannedStep | undefined): boolean {
  return planned?.step.action === "get" || planned?.step.action === "is";
}

class StepRun {
  private readonly task: StepsTask;
  private readonly host: StepHost;
  private readonly redact: Redactor;
  /** Also hides the secrets of earlier calls, once something has failed. */
  private redactFailure: Redactor;
  private spareBytes: number;
  /** Of the step that is under way. */
  private attempts: Attempt[] = [];
  private earlierErrors: StepError[] = [];
  /** Of the step before it. */
  private storing: Promise<void> | undefined;

  constructor(task: StepsTask, host: StepHost) {
    this.task = task;
    this.host = host;
    this.redact = redactor(task.secrets);
    this.redactFailure = this.redact;
    this.spareBytes = host.limits.resultBytes;
  }

  async run(): Promise<StepsReport> {
    const { task, host } = this;
    if (task.secrets.length > 0) await askSupervisor(host, "keepSecrets", task.secrets);
    let wantsSleep: true | undefined;
    for (const [offset, planned] of task.steps.slice(task.from - 1).entries()) {
      const startedAt = performance.now();
      let data: Buffer | undefined;
      try {
        data = this.encode(await this.runStep(planned));
      } catch (error) {
        await this.storing;
        return { ...(await this.reportFailure(this.asStepError(error))), wantsSleep };
      }
      const durationMs = Math.round(performance.now() - startedAt);
      await this.storing;
      const step = task.from + offset;
      this.storing = host.stepDone({ step, attempts: this.attempts, durationMs }, data);
      // A read that follows a read cannot make the stored progress untrue, so it need not wait.
      if (isRead(planned) && isRead(task.steps[step])) this.storing.catch(() => {});
      else await this.storing;
      if (planned.step.action === "close") wantsSleep = true;
    }
    return { wantsSleep };
  }

  private async runStep(planned: PlannedStep): Promise<unknown> {
    const { host } = this;
    this.attempts = [];
    this.earlierErrors = [];
    if (host.deadline.expired) throw callTimeout(host);
    if (isComposite(this.task.kind)) await this.refuseCapture(planned);
    return retry(
      {
        retries: planned.step.retries,
        delayMs: planned.step.retry_delay_ms,
        deadline: host.deadline,
        isRetryable: (error) => this.asStepError(error).kind.retried,
        onAttempt: ({ success, error, durationMs }) => {
          const failure = success ? undefined : this.asStepError(error);
          if (failure) this.earlierErrors.push(failure);
          const duration_ms = Math.round(durationMs);
          const attempt = { success, error: failure && this.wordsOf(failure), duration_ms };
          this.attempts.push(attempt);
          if (failure?.kind.retried) host.attemptFailed(attempt);
        },
      },
      () =>
        attemptStep(planned, host, this.redact).catch(async (error) => {
          await this.recallSecrets();
          throw error;
        }),
    );
  }

  private async recallSecrets(): Promise<void> {
    if (!this.host.deadline.expired) this.redactFailure = await redactorForFailures(this.host);
  }

  private async refuseCapture({ step: { action } }: PlannedStep): Promise<void> {
    const rule = IN_COMPOSITE[action];
    if (rule === "allowed") return;
    if (rule === "refused_while_capturing" && !(await askSupervisor(this.host, "isCapturing"))) {
      return;
    }
    const why = rule === "refused" ? "belongs to a capture" : "would end a capture";
    throw new StepError(
      "unsupported_in_composite",
      `${action} ${why}, which outlives a call, so it cannot run inside a ${this.task.kind}.`,
      {
        hint: `Run the action ${action} by itself on the same session, then go on from the next step.`,
      },
    );
  }

  private encode(data: unknown): Buffer | undefined {
    if (data === undefined) return undefined;
    const json = serialize(data, this.host.limits.resultBytes);
    this.spareBytes -= json.length;
    if (this.spareBytes >= 0) return json;
    throw new StepError(
      "result_too_large",
      `With this step's ${json.length} bytes, the call's data is over its limit of ${this.host.limits.resultBytes}.`,
    );
  }

  private async reportFailure(error: StepError): Promise<StepsReport> {
    await this.recallSecrets();
    // An attempt that touched the page is not undone by a later one that did not.
    const touched = [error, ...this.earlierErrors].find(({ kind }) => kind.dispatched !== "no");
    const abandon = error instanceof RunawayStep || error.code === "timeout";
    const showsPage =
      this.task.kind === "replay" && !abandon && error.code !== "unsupported_in_composite";
    return {
      failure: {
        error: this.wordsOf(error),
        error_code: error.code,
        dispatched: touched?.kind.dispatched ?? "no",
        hint: error.kind.hint,
      },
      failedStep: {
        attempts: this.attempts,
        snapshot: showsPage ? await this.snapshotIfQuick() : undefined,
      },
      abandon,
    };
  }

  /** Leaves half of the call's time, so that the step's own failure is what gets reported. */
  private async snapshotIfQuick(): Promise<string | undefined> {
    const { host } = this;
    const budgetMs = Math.min(DIVERGENCE_SNAPSHOT_MS, host.deadline.remainingMs / 2);
    const deadline = new Deadline(budgetMs, "The snapshot");
    const taking = host
      .page()
      .then((page) => takeSnapshot(new Scope(host, page, deadline, this.redactFailure), false));
    const snapshot = await deadline.race(taking).catch(() => undefined);
    return snapshot && cut(snapshot, host.limits.outputBytes);
  }

  private asStepError(error: unknown): StepError {
    if (error instanceof StepError) return error;
    if (error instanceof CallFailure) {
      const { error_code, hint } = error.failure;
      return new StepError(error_code as StepErrorCode, error.message, { hint });
    }
    if (error instanceof DeadlineExceeded) return callTimeout(this.host);
    return explain(error, "action_failed");
  }

  private wordsOf({ code, message }: StepError): string {
    // These two hold nothing of the caller's or the page's.
    if (code === "timeout" || code === "unsupported_in_composite") return message;
    return cut(this.redactFailure(message), MAX_ERROR_CHARS);
  }
}

function cut(text: string, maxChars: number): string {
  return text.length > maxChars ? `${text.slice(0, maxChars)}…` : text;
}
