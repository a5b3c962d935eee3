import { Refusal } from "@onetake/contract";
import { type Deferred, deferred } from "@onetake/deadline";
import type { Seat, WaitingRoom, Wake } from "@onetake/idempotency";
import { type News, type Store, type StoredCall, StoreUnavailable } from "@onetake/store";
import type { FastifyReply } from "fastify";
import { Deliveries } from "./deliveries.ts";

/** How long a keyed call is held for a caller whom a drain sent away. */
const DRAIN_HOLD_MS = 60_000;

/** Where a caller waits no less than the call does, the release comes first, and says that nothing ran. */
const RELEASE_MARGIN_MS = 1000;

export interface Caller {
  id: string;
  tenant: string;
  isKeyed: boolean;
  queueTimeoutMs: number;
  reply: FastifyReply;
}

export function hasEnded(call: StoredCall): boolean {
  return call.state === "settled" || call.state === "released";
}

/** The requests that this replica holds open until a call ends. */
export class Waiters {
  isDraining = false;
  private readonly store: Store;
  private readonly room: WaitingRoom<News>;
  private readonly deliveries: Deliveries;
  /** Those who can come back to another replica without harm. */
  private readonly movable = new Set<Seat<News>>();
  private callers = 0;
  private emptied: Deferred<void> | undefined;

  constructor(store: Store, room: WaitingRoom<News>) {
    this.store = store;
    this.room = room;
    this.deliveries = new Deliveries(store);
  }

  /** Takes a seat before the call exists, so that no wake-up can come too early. */
  reserve(callId: string, caller: Caller): Seat<News> {
    return this.room.enter({ callId, callerId: caller.id });
  }

  /**
   * Waits as a caller, whose presence keeps the call alive. Undefined if it left. The call may wait
   * longer in the queue than this caller will, for another request with its key.
   */
  async endOf(
    callId: string,
    caller: Caller,
    seat = this.reserve(callId, caller),
  ): Promise<StoredCall | undefined> {
    let isOverdue = false;
    const checkQueue = async (): Promise<void> => {
      const call = await this.store.calls.read(caller.tenant, callId).catch(() => undefined);
      isOverdue = call?.state === "queued" || call?.state === "deferred";
      if (isOverdue) seat.dismiss();
    };
    const patienceMs = caller.queueTimeoutMs + RELEASE_MARGIN_MS;
    const timer = caller.isKeyed ? setTimeout(checkQueue, patienceMs) : undefined;
    this.callers++;
    try {
      const ended = await this.wait(seat, caller.tenant, callId, caller.reply, {
        isMovable: caller.isKeyed,
        mayHaveEnded: callId !== caller.id,
      });
      if (ended) return ended;
      const hasLeft = caller.reply.raw.destroyed;
      await this.store.calls.leave(callId, caller.id, hasLeft || isOverdue ? 0 : DRAIN_HOLD_MS);
      if (hasLeft) return undefined;
      if (!isOverdue) throw new Refusal("draining", { dispatched: "unknown" });
      const message =
        "The call did not start within this request's queue_timeout_sec, and is still pending.";
      throw new Refusal("queue_timeout", {
        message,
        dispatched: "unknown",
        details: { call_id: callId },
      });
    } finally {
      clearTimeout(timer);
      if (--this.callers === 0) this.emptied?.resolve();
    }
  }

  /** Waits as an onlooker, for a while, and returns the call as it is then. */
  async watch(
    tenant: string,
    callId: string,
    waitMs: number,
    reply: FastifyReply,
  ): Promise<StoredCall> {
    const call = await this.store.calls.read(tenant, callId);
    if (!call) throw new Refusal("call_not_found");
    if (waitMs === 0 || hasEnded(call)) return call;

    const seat = this.room.enter({ callId });
    const timer = setTimeout(seat.dismiss, waitMs);
    const ended = await this.wait(seat, tenant, callId, reply, {
      isMovable: true,
      mayHaveEnded: true,
    }).finally(() => clearTimeout(timer));
    return ended ?? this.read(tenant, callId);
  }

  /** An answer may be dropped for space once it has been written out to someone. */
  noteDelivery(call: StoredCall, reply: FastifyReply): void {
    if (call.delivered || reply.request.method === "HEAD") return;
    reply.raw.once("finish", () => this.deliveries.note(call.id));
  }

  /** Sends away those who can retry safely. Resolves once the others have their answers. */
  async drain(): Promise<void> {
    this.isDraining = true;
    this.emptied = deferred();
    for (const seat of this.movable) seat.dismiss();
    if (this.callers > 0) await this.emptied.promise;
  }

  async close(): Promise<void> {
    await Promise.all([this.room.close(), this.deliveries.close()]);
  }

  private async wait(
    seat: Seat<News>,
    tenant: string,
    callId: string,
    { raw: response }: FastifyReply,
    { isMovable, mayHaveEnded }: { isMovable: boolean; mayHaveEnded: boolean },
  ): Promise<StoredCall | undefined> {
    // The request's own signal fires as soon as its body is read, so the response is what to watch.
    response.once("close", seat.dismiss);
    if (isMovable) this.movable.add(seat);
    if (response.destroyed || (isMovable && this.isDraining)) seat.dismiss();
    try {
      const early = mayHaveEnded ? await this.read(tenant, callId) : undefined;
      return early && hasEnded(early)
        ? early
        : await this.interpret(await seat.wait(), tenant, callId);
    } finally {
      seat.dismiss();
      this.movable.delete(seat);
    }
  }

  private async interpret(
    wake: Wake<News>,
    tenant: string,
    id: string,
  ): Promise<StoredCall | undefined> {
    switch (wake.reason) {
      case "dismissed":
        return undefined;
      case "unreachable":
        throw new StoreUnavailable(true);
      case "ended": {
        const { answer, released_because } = wake.news ?? {};
        if (answer) return { id, state: "settled", answer };
        if (released_because) return { id, state: "released", releasedBecause: released_because };
        const call = await this.read(tenant, id);
        // Only a failover can take an end back.
        if (!hasEnded(call)) throw new StoreUnavailable(true);
        return call;
      }
    }
  }

  /** For a call that is known to have existed, so whatever goes wrong, it may have run. */
  private async read(tenant: string, callId: string): Promise<StoredCall> {
    const call = await this.store.calls.read(tenant, callId).catch((error) => {
      throw error instanceof StoreUnavailable ? new StoreUnavailable(true) : error;
    });
    if (call) return call;
    throw new Refusal("store_unavailable", {
      message: "Redis no longer knows the call.",
      dispatched: "unknown",
    });
  }
}
