import { Deadline, deferred, Serial, sleep } from "@onetake/deadline";
import type { Aftermath, GiveUpReason, Job, Placement, SessionBrowser } from "@onetake/store";
import type { Report } from "@onetake/wire";
import type { Hold } from "../holds.ts";
import type { ShiftContext } from "../shift-context.ts";
import type { Stage } from "../stage.ts";
import { Lane, type LaneHost } from "./lane.ts";
import { openSession } from "./opening.ts";

const COLLECT_MS = 20_000;
const SAVE_RETRY_MS = 500;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** A session from when this worker is given it until it has no process here. */
export class HostedSession implements LaneHost {
  readonly placement: Placement;
  readonly hold: Hold;
  readonly gone: Promise<void>;
  stage: Stage | undefined;
  private readonly shift: ShiftContext;
  private readonly lanes = new Map<string, Lane>();
  private readonly syncs = new Serial();
  private readonly departure = deferred<GiveUpReason>();
  readonly opened: Promise<Stage | undefined>;
  private leavingBecause: GiveUpReason | undefined;
  private isBrowserDead = false;
  private isFallingAsleep = false;
  revision = -1;
  private lastUsedAt = performance.now();
  private capturingUntil = 0;
  private sleepTimer: NodeJS.Timeout | undefined;

  constructor(shift: ShiftContext, placement: Placement, browser: SessionBrowser, hold: Hold) {
    this.shift = shift;
    this.placement = placement;
    this.hold = hold;
    this.opened = this.open(browser);
    this.gone = this.departure.promise.then((reason) => this.depart(reason));
    this.checkSleepIn(placement.sleep_after_ms);
  }

  get id(): string {
    return this.placement.id;
  }

  get epoch(): number {
    return this.placement.epoch;
  }

  get isLeaving(): boolean {
    return this.leavingBecause !== undefined;
  }

  /** How long it has had nothing to do. */
  get idleMs(): number {
    const isBusy = !this.stage || [...this.lanes.values()].some((lane) => !lane.isIdle);
    return isBusy
      ? 0
      : Math.max(0, performance.now() - Math.max(this.lastUsedAt, this.capturingUntil));
  }

  get isOnItsWayOut(): boolean {
    return this.isFallingAsleep || this.isLeaving;
  }

  offer({ call, lane: name = "" }: Job): void {
    const lane = this.lanes.get(name) ?? new Lane(this.shift, this, name);
    this.lanes.set(name, lane);
    lane.offer(call);
  }

  /** Applies what users changed from outside the browser, without waiting for the next call. */
  catchUp(revision: number): void {
    if (this.stage && revision > this.revision)
      this.sync(this.stage).catch((err) => this.fail(err));
  }

  /** Starts no more calls, lets those that run finish, saves, and gives the session up. */
  leave(reason: GiveUpReason): void {
    this.leavingBecause ??= reason;
    this.departure.resolve(reason);
  }

  /** Sleeps only if its state is stored, and no call has come in the meantime. */
  async sleepIfIdle(reason: "idle" | "evicted"): Promise<void> {
    if (this.isOnItsWayOut) return;
    this.isFallingAsleep = true;
    try {
      const { lastUsedAt } = this;
      const isSaved = await this.save();
      const isStillIdle = this.idleMs > 0 && this.lastUsedAt === lastUsedAt && !this.leavingBecause;
      const { store, workerId } = this.shift;
      if (
        isSaved &&
        isStillIdle &&
        (await store.placements.giveUp(workerId, this.placement, reason))
      )
        this.disowned();
    } finally {
      this.isFallingAsleep = false;
    }
  }

  /** Redis no longer has it as this worker's, so there is nothing to save. */
  disowned(): void {
    this.isBrowserDead = true;
    this.leave("closed");
  }

  private async open(browser: SessionBrowser): Promise<Stage | undefined> {
    try {
      this.stage = await openSession(this.shift, this.placement, browser);
      void this.stage.sandbox.ended.then(() => this.lose());
      await this.sync(this.stage);
      return this.stage;
    } catch (err) {
      if (!this.shift.isDraining)
        this.shift.config.log.error({ err, session: this.id }, "A session did not open");
      this.leave("unopened");
      return undefined;
    }
  }

  async conclude(stage: Stage, report: Report): Promise<Aftermath> {
    this.lastUsedAt = performance.now();
    this.capturingUntil = this.lastUsedAt + (report.captureMs ?? 0);
    const aftermath: Aftermath = { captureMs: report.captureMs && Math.ceil(report.captureMs) };
    if (report.spent) {
      this.lose();
      await Promise.all([stage.sandbox.destroy(), stage.keeper.flush()]);
      aftermath.browser = "lost";
    } else if (report.wantsSleep && !this.leavingBecause && (await this.save())) {
      this.leave("closed");
      aftermath.browser = "closed";
    }
    return aftermath;
  }

  sync({ keeper, sandbox }: Stage): Promise<void> {
    return this.syncs.run(async () => {
      for (;;) {
        const read = await keeper.files.mirror(() =>
          this.shift.store.placements.readRevision(this.placement, this.revision),
        );
        if (!read) return this.disowned();
        for (const order of read.retired) {
          await this.lanes.get(order.name)?.running;
          await sandbox.channel.request("retireExecutor", order);
          const lane = this.lanes.get(order.name);
          if (lane?.isIdle) this.lanes.delete(order.name);
          else if (lane) lane.isReady = false;
        }
        this.revision = read.revision;
        // Reading once more tells Redis that the orders are carried out.
        if (read.retired.length === 0) return;
      }
    });
  }

  /** Says whether all that the browser holds is stored. */
  private async save(): Promise<boolean> {
    if (!this.stage) return true;
    const { sandbox, keeper } = this.stage;
    if (!this.isBrowserDead)
      await new Deadline(COLLECT_MS, "Saving").outlasts(sandbox.channel.request("collect", null));
    return keeper.flush();
  }

  private async depart(reason: GiveUpReason): Promise<void> {
    const { store, workerId, lease, config } = this.shift;
    clearTimeout(this.sleepTimer);
    await this.opened;
    for (const lane of this.lanes.values()) await lane.idle();
    const patience = new Deadline(this.isBrowserDead ? config.leaseMs : config.drainMs, "Saving");
    while (!lease.isOver && !(await this.save()) && !patience.expired) await sleep(SAVE_RETRY_MS);
    this.stage?.close();
    await this.stage?.sandbox.destroy();
    // If this fails, the next heartbeat has Redis take the session back.
    await store.placements.giveUp(workerId, this.placement, reason).catch(() => {});
  }

  private checkSleepIn(delayMs: number): void {
    const { sleep_after_ms } = this.placement;
    const check = async (): Promise<void> => {
      if (this.idleMs >= sleep_after_ms) await this.sleepIfIdle("idle");
      if (!this.leavingBecause)
        this.checkSleepIn(Math.max(sleep_after_ms - this.idleMs, SAVE_RETRY_MS));
    };
    this.sleepTimer = setTimeout(
      () => check().catch((err) => this.fail(err)),
      Math.min(delayMs, MAX_TIMER_MS),
    );
  }

  private lose(): void {
    this.isBrowserDead = true;
    this.leave("lost");
  }

  /** After a fault of our own nothing is known of the session, so it starts afresh from what is saved. */
  async fail(err: unknown): Promise<undefined> {
    if (!this.leavingBecause)
      this.shift.config.log.error({ err, session: this.id }, "A session failed");
    this.lose();
    await this.stage?.sandbox.destroy();
    return undefined;
  }
}
