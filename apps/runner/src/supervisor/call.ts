import { cutShort, type Failure, hasSteps, REPL_LANE, timedOut } from "@onetake/contract";
import { Deadline, deferred } from "@onetake/deadline";
import { ChannelClosed, type Reply, type Report, type Run } from "@onetake/wire";
import { responds } from "../browser/recovery.ts";
import type { Tab } from "../browser/target.ts";
import type { Outcome } from "../executor-protocol.ts";
import type { Downloaded } from "../files/work-folder.ts";
import type { ExecutorProcess } from "./executor-process.ts";
import type { CallHandlers, Lane } from "./lane.ts";
import type { Lanes } from "./lanes.ts";
import type { Stage } from "./stage.ts";
import { Transcript } from "./transcript.ts";

/** How long the answer to a stopped call waits for its tabs to be freed and its changes read. */
const AFTERMATH_MS = 750;
/**
 * How long past the deadline, or a stop, the answer to finished code waits for its changes to be
 * read. The worker destroys a sandbox that has not answered 5 s after either.
 */
const LATE_SAVE_MS = 3000;
/** How long a failure waits to learn that the browser's death was behind it. */
const CAUSE_MS = 300;

const NO_DOWNLOADS: Downloaded = { own: [], others: [], unfinished: [] };

export const BROWSER_CRASHED = cutShort("browser_crashed", "The browser ended while the call ran.");

export interface CallHooks extends CallHandlers {
  /** Runs under the call's deadline, before its code. A failure that it gives is the call's. */
  setUp(): Promise<Failure | undefined> | undefined;
  /** Reports what the call changed in the browser. */
  collectState(): Promise<unknown>;
  /** That report has something to say even if nothing has changed. */
  owesReport: boolean;
}

/** One call, from its hand-over to its report. */
export class Call {
  /** Another executor's call has run at the same time. */
  hasCompany = false;
  private readonly run: Run;
  private readonly stage: Stage;
  private readonly lanes: Lanes;
  private readonly lane: Lane;
  private readonly hooks: CallHooks;
  private readonly deadline: Deadline;
  private readonly stopper = new AbortController();
  /** The executor's reply, unless the call is stopped first. */
  private readonly replied = deferred<Reply<Outcome>>();
  /** Whether the call was tidied up after in time for its answer. */
  private readonly tidied = deferred<boolean>();
  private stoppedBy: Failure | undefined;
  private executor: ExecutorProcess | undefined;
  private tab: Tab | undefined;
  private isStateOverdue = false;

  constructor(run: Run, stage: Stage, lanes: Lanes, hooks: CallHooks) {
    this.run = run;
    this.stage = stage;
    this.lanes = lanes;
    this.lane = lanes.get(run.lane);
    this.hooks = hooks;
    this.deadline = new Deadline(run.timeoutMs, "The call");
  }

  stop(failure: Failure): void {
    this.stoppedBy ??= failure;
    this.replied.reject(failure);
    this.stopper.abort();
    setTimeout(this.tidied.resolve, LATE_SAVE_MS, false).unref();
  }

  async perform(task: Buffer): Promise<Reply<Report>> {
    const { lane, deadline, stage } = this;
    const timer = setTimeout(() => this.stop(timedOut(deadline.budgetMs)), deadline.budgetMs);
    const mark = stage.folder.mark();
    const { relay } = lane;
    const commandsBefore = relay?.commands;
    const eventsBefore = stage.cdp.events;
    lane.call = this.hooks;
    if (lane.name !== REPL_LANE) lane.transcript = new Transcript();

    const { replied } = this;
    this.handOver(task).catch(replied.reject);
    const { value: outcome, bytes } = await replied.promise.catch((error) =>
      this.interrupted(error),
    );
    clearTimeout(timer);
    if (outcome.attempt) lane.transcript.addAttempt(outcome.attempt);
    const touched = lane.relay !== relay || relay?.commands !== commandsBefore;
    const driven = lane.tabsInUse();
    const dying = outcome.abandon && lane.kill();
    if (dying) await this.executor?.ended;
    const { transcript } = lane;
    lane.transcript = new Transcript();
    lane.call = undefined;
    lane.driven.clear();

    // Code that only read, from a browser that had nothing to say, leaves nothing to look for.
    const onlyRead = !outcome.failure && outcome.reach?.state === false && !outcome.reach.files;
    const wasQuiet = !lane.hasNewTab && stage.cdp.events === eventsBefore;
    if (onlyRead && wasQuiet && !this.hooks.owesReport) {
      return { value: this.report(outcome, transcript, NO_DOWNLOADS), bytes };
    }

    if (!dying && lane.name !== REPL_LANE) await this.lanes.dismissDialogsOf(lane);
    if (dying) await this.recover(dying, driven);
    else if (touched) this.isStateOverdue = !(await this.tidyInTime(outcome, driven));
    let downloaded: Downloaded | undefined;
    if (outcome.failure && stage.cdp.isClosed) outcome.failure = BROWSER_CRASHED;
    else downloaded = await this.collectFiles(mark, driven, !dying);
    return { value: this.report(outcome, transcript, downloaded), bytes };
  }

  private collectFiles(
    mark: number,
    driven: Set<Tab>,
    waitsForDownloads: boolean,
  ): Promise<Downloaded | undefined> {
    const deadline = waitsForDownloads ? this.deadline : new Deadline(0, "The call");
    const { folder, cdp } = this.stage;
    const isOwn = (tabIds: string[]): boolean =>
      !this.hasCompany || tabIds.length === 0 || [...driven].some(({ id }) => tabIds.includes(id));
    const collected = folder.collectAfter({ mark, deadline, isOwn, signal: this.stopper.signal });
    // The downloads of a browser that has died never end.
    return folder.isDownloading
      ? Promise.race([collected, cdp.closed.then(() => undefined)])
      : collected;
  }

  /** A call that ran alone answers for all that changed meanwhile. */
  private ownChanges({ reach }: Outcome, downloaded: Downloaded | undefined): Report["own"] {
    const { hasCompany, isStateOverdue } = this;
    if (!hasCompany && !isStateOverdue && !downloaded?.unfinished.length) return undefined;
    const known = hasCompany ? reach : undefined;
    return {
      state: !known || known.state || this.lane.hasNewTab,
      isStateOverdue,
      onlyFiles: known && !known.files ? downloaded?.own : undefined,
      othersDownloads: downloaded?.others ?? [],
      unfinishedDownloads: downloaded?.unfinished ?? [],
    };
  }

  private async handOver(task: Buffer): Promise<void> {
    const { lane, deadline, replied } = this;
    const settingUp = this.hooks.setUp();
    const failure = settingUp && (await settingUp);
    if (failure) return replied.resolve({ value: { failure } });
    if (this.stoppedBy) return;
    let view = lane.viewIfReady();
    const executor = (view && lane.executor) || (await lane.ready());
    view ??= await lane.view();
    if (this.stoppedBy) return;
    this.executor = executor;
    this.tab = this.stage.tabs.get(view.tabId);
    if (this.tab) lane.driven.add(this.tab);
    executor.hasRun = true;
    const assignment = { timeoutMs: deadline.budgetMs, view, replId: executor.id };
    replied.resolve(await executor.channel.request("run", assignment, task));
  }

  private async interrupted(error: unknown): Promise<Reply<Outcome>> {
    const { executor } = this;
    const failure =
      this.stoppedBy ??
      (error instanceof ChannelClosed && executor
        ? await executor.ended
        : cutShort("executor_crashed", (error as Error).message));
    return {
      value: { failure: executor ? failure : { ...failure, dispatched: "no" }, abandon: true },
    };
  }

  private async recover(dying: Promise<void>, suspects: Set<Tab>): Promise<void> {
    const { lane, hooks, stage } = this;
    if (stage.cdp.isClosed) return;
    const freed = lane.changes.run(() => this.lanes.freeTabsOf(lane, suspects));
    const collected = Promise.all([dying, freed]).then(() => hooks.collectState());
    this.isStateOverdue = !(await new Deadline(AFTERMATH_MS, "Recovery").outlasts(collected));
    // If this fails, so will the `prepare` that follows, and that has someone to tell.
    if (!this.run.throwaway) lane.ready().catch(() => {});
  }

  private tidyInTime(outcome: Outcome, driven: Set<Tab>): Promise<boolean> {
    const { promise, resolve, reject } = this.tidied;
    const timer = setTimeout(resolve, this.deadline.remainingMs + LATE_SAVE_MS, false);
    this.tidy(outcome, driven).then(() => {
      clearTimeout(timer);
      resolve(true);
    }, reject);
    return promise;
  }

  private async tidy(outcome: Outcome, driven: Set<Tab>): Promise<void> {
    const { failure } = outcome;
    const { lane } = this;
    if (this.hooks.runsCode && !outcome.awaitsGoto) {
      // After a success, one that the page began, as by a form, is left to arrive.
      const givenUp = [...driven].filter((tab) => failure || lane.relay?.isNavigating(tab));
      await this.lanes.stopNavigationsOf(lane, givenUp);
    }
    if (failure) {
      // Playwright can hear of an aborted command before anyone hears of the crash behind it.
      const settled = [...driven].filter((tab) => !tab.crashed && !tab.navigating);
      await Promise.all(settled.map((tab) => responds(tab, CAUSE_MS)));
      if ([...driven].some((tab) => tab.crashed)) {
        if (failure.error_code !== "browser_crashed")
          failure.error = `The tab crashed. ${failure.error}`;
        failure.hint ??=
          "The next call gets the tab back, loaded again if its page came from a GET.";
      }
    }
    await this.hooks.collectState();
  }

  private report(
    outcome: Outcome,
    transcript: Transcript,
    downloaded: Downloaded | undefined,
  ): Report {
    const { run, lane, tab, executor } = this;
    const { failure, failedStep, wantsSleep, stack } = outcome;
    const leftSomething =
      run.throwaway && (outcome.spent || lane.relay?.wentRaw || outcome.abandon);
    const report: Report = {
      failure,
      failedStep,
      wantsSleep,
      own: this.ownChanges(outcome, downloaded),
      laneReady: !run.throwaway && lane.isReady && lane.tab?.crashed === false,
      spent: this.stage.cdp.isClosed || leftSomething || undefined,
    };
    if (failure && outcome.abandon && executor) {
      transcript.addCutShortAttempt(failure.error);
      if (hasSteps(run.kind)) report.failedStep ??= { attempts: transcript.attempts };
    }
    if (run.kind === "execute") {
      report.execute = transcript.asExecute(stack);
      report.execute.tab = tab && { target_id: tab.id, created: lane.hasNewTab };
    }
    if (run.kind === "repl") {
      report.repl = transcript.asRepl(stack);
      report.repl.repl_id = (executor ?? lane.executor)?.id;
      report.repl.repl_terminated = outcome.abandon || report.spent || undefined;
    }
    lane.hasNewTab = false;
    return report;
  }
}
