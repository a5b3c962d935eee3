import { hostname } from "node:os";
import { cutShort, tabInfo } from "@onetake/contract";
import { Deadline, deferred, Loop } from "@onetake/deadline";
import {
  type Consumer,
  mintId,
  type Question,
  type Store,
  StoreUnavailable,
  type Turn,
} from "@onetake/store";
import type { WorkerConfig } from "./config.ts";
import { type Hold, Holds, stopFailure } from "./holds.ts";
import { Lease } from "./lease.ts";
import type { Pool } from "./pool.ts";
import type { SandboxHost } from "./sandbox/index.ts";
import { HostedSession } from "./session/hosted-session.ts";
import type { ShiftContext } from "./shift-context.ts";
import { runThrowaway } from "./throwaway.ts";

const MAX_HEARTBEAT_MS = 1000;
/** After the drain's time is up, for the calls that it stops to settle and their sessions to be saved. */
const LAST_WORDS_MS = 10_000;

/** A worker's life under one id, which ends when it drains or is declared dead. */
export class Shift implements ShiftContext {
  readonly workerId = mintId("wrk");
  readonly config: WorkerConfig;
  readonly store: Store;
  readonly pool: Pool;
  readonly holds = new Holds();
  readonly lease: Lease;
  readonly sessions = new Map<string, HostedSession>();
  /** One for each slot in use. */
  readonly occupants = new Set<Promise<void>>();
  isDraining = false;
  private readonly death = deferred();
  private readonly closers: (() => void)[] = [];
  private vacancy = deferred();
  private sharedQueue: Consumer | undefined;
  private lastWantedAt = performance.now();

  constructor(config: WorkerConfig, store: Store, host: SandboxHost, pool: Pool) {
    this.config = config;
    this.store = store;
    this.pool = pool;
    this.lease = new Lease(config.leaseMs, host);
  }

  /** Resolves if the fleet gives this worker up for dead. */
  get declaredDead(): Promise<void> {
    return this.death.promise;
  }

  /** How long there has been no work here, and none waiting for any worker. */
  get idleMs(): number {
    return this.occupants.size > 0 ? 0 : performance.now() - this.lastWantedAt;
  }

  async begin(): Promise<void> {
    const { store, workerId, config } = this;
    const sentAt = performance.now();
    await store.fleet.join({
      id: workerId,
      host: hostname(),
      pid: process.pid,
      slots: config.slots,
    });
    this.lease.renew(sentAt);

    const heartbeats = new Loop(
      Math.min(config.leaseMs / 5, MAX_HEARTBEAT_MS),
      () => this.beat(),
      (err) => {
        if (!(err instanceof StoreUnavailable)) config.log.error({ err }, "A heartbeat failed");
      },
    );
    const ownQueue = await store.jobs.consumeOwn(workerId, (job) =>
      this.sessions.get(job.session ?? "")?.offer(job),
    );
    this.closers.push(
      () => void heartbeats.stop(),
      ownQueue.stop,
      await store.fleet.onHasten(workerId, () => heartbeats.hasten()),
      await store.questions.answer(workerId, (question) => this.look(question)),
    );
    if (!this.isDraining) this.sharedQueue = store.jobs.consumeShared(() => this.takeTurn());
  }

  /** Starts nothing new, and gives what runs `graceMs` to finish. */
  async end(graceMs: number): Promise<void> {
    this.isDraining = true;
    this.sharedQueue?.stop();
    this.vacancy.resolve();
    for (const session of this.sessions.values())
      session.leave(this.config.drainsQuietly ? "closed" : "lost");

    const emptied = this.emptied();
    if (
      !(await new Deadline(graceMs, "Draining").outlasts(
        Promise.race([emptied, this.declaredDead]),
      ))
    ) {
      this.stopAll("The worker shut down before the call had finished.");
    }
    await new Deadline(LAST_WORDS_MS, "Draining").outlasts(emptied);
    this.lease.end();
    for (const close of this.closers) close();
    await new Deadline(MAX_HEARTBEAT_MS, "Leaving the fleet").outlasts(
      this.store.fleet.retire(this.workerId),
    );
  }

  private async emptied(): Promise<void> {
    while (this.occupants.size > 0) await Promise.all(this.occupants);
  }

  private stopAll(why: string): void {
    for (const hold of this.holds.byToken.values()) hold.stop(cutShort("worker_lost", why));
  }

  /** Handles one job of the shared queue, and holds back the next until a slot is free for it. */
  private async takeTurn(): Promise<void> {
    if (this.isDraining) return;
    const hold = this.holds.open();
    const turn = this.store.placements.takeTurn(this.workerId, hold.token);
    const occupant = turn
      .then((taken) => this.serve(taken, hold))
      .catch((err) => this.config.log.error({ err }, "Work that was taken failed"))
      .finally(() => {
        hold.release();
        this.occupants.delete(occupant);
        this.lastWantedAt = performance.now();
        this.vacancy.resolve();
      });
    this.occupants.add(occupant);
    await turn;
    while (this.occupants.size >= this.config.slots && !this.isDraining) {
      this.vacancy = deferred();
      await this.vacancy.promise;
    }
  }

  private async serve(turn: Turn, hold: Hold): Promise<void> {
    if (turn.outcome === "nothing") return;
    if (turn.outcome === "throwaway") return runThrowaway(this, turn.call, turn.tenant, hold);

    const session = new HostedSession(this, turn.session, turn.browser, hold);
    this.sessions.set(turn.session.id, session);
    // It had no browser yet, so it has lost none.
    if (this.isDraining) session.leave("closed");
    for (const job of turn.jobs ?? []) session.offer(job);
    await session.gone;
    // It may have come back under a new epoch while this one was leaving.
    if (this.sessions.get(turn.session.id) === session) this.sessions.delete(turn.session.id);
  }

  private async beat(): Promise<void> {
    const { holds, config } = this;
    const sessions = [...this.sessions.values()];
    const sentAt = performance.now();
    const orders = await this.store.fleet.heartbeat({
      worker: this.workerId,
      draining: this.isDraining,
      tokens: [...holds.byToken.keys()],
      lastToken: holds.lastToken,
    });
    if (this.lease.isOver) return;
    if (orders.outcome === "dead") return this.die();

    this.lease.renew(sentAt);
    for (const { token, reason } of orders.stops ?? [])
      holds.byToken.get(token)?.stop(stopFailure(reason));
    const revisions = new Map(orders.sessions?.map(({ token, revision }) => [token, revision]));
    for (const session of sessions) {
      const revision = revisions.get(session.hold.token);
      if (revision === undefined) session.disowned();
      else session.catchUp(revision);
    }
    if (orders.backlog > 0) this.lastWantedAt = performance.now();
    if (this.occupants.size >= config.slots) this.evict(orders.backlog);
    this.pool.limitSpares(config.slots - this.occupants.size);
  }

  private evict(slotsWanted: number): void {
    const sessions = [...this.sessions.values()];
    const count = slotsWanted - sessions.filter((session) => session.isOnItsWayOut).length;
    const longestIdle = sessions
      .filter((session) => !session.isOnItsWayOut && session.idleMs > this.config.evictAfterMs)
      .sort((a, b) => b.idleMs - a.idleMs);
    for (const session of longestIdle.slice(0, Math.max(count, 0)))
      void session.sleepIfIdle("evicted").catch(() => {});
  }

  private die(): void {
    this.lease.end();
    this.stopAll("The worker's lease ended.");
    for (const session of this.sessions.values()) {
      session.disowned();
      void session.stage?.sandbox.destroy();
    }
    this.death.resolve();
  }

  private async look({ session, about }: Question): Promise<Buffer | undefined> {
    const reply = await this.sessions.get(session)?.stage?.sandbox.channel.request(about, null);
    if (!reply || about === "screenshot") return reply?.bytes;
    return Buffer.from(JSON.stringify(tabInfo.array().parse(reply.value)));
  }
}
