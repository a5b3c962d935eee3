import { Deadline, deferred, Loop } from "@onetake/deadline";

const REFRESH_MS = 1000;
const REFRESH_BATCH = 200;
const SPACE = 0x20;

/** The channel, under the prefix, on which `lua/wake.lua` publishes. */
export const WAKE_CHANNEL = "ended";

export interface Waiter {
  callId: string;
  /** Set for a caller, whose presence keeps the call alive. A mere watcher has none. */
  callerId?: string;
}

export type Wake<News> =
  /** `news` is what was published, unless the end was found by asking. */
  { reason: "ended"; news?: News } | { reason: "unreachable" } | { reason: "dismissed" };

export interface Seat<News> {
  /** Until this is called the seat only listens, as its call may not exist yet. */
  wait(): Promise<Wake<News>>;
  dismiss(): void;
}

export interface WaitingRoomOptions<News> {
  /** Renews the callers' presence, and returns the ids of the calls that have ended. */
  refresh(waiters: Waiter[]): Promise<string[]>;
  /** How long refreshing may fail before the waiters are told. */
  patienceMs: number;
  parseNews(message: Buffer): News;
  /** Hears of every call, whether or not anyone here waits for it. */
  onNews(news: News): void;
}

interface Occupant<News> extends Waiter {
  isWaiting: boolean;
  wake(wake: Wake<News>): void;
}

/** Everyone who waits on this node for a call to end, wherever it runs. */
export class WaitingRoom<News> {
  private readonly options: WaitingRoomOptions<News>;
  private readonly byCall = new Map<string, Set<Occupant<News>>>();
  private readonly loop: Loop;
  private outage: Deadline | undefined;

  constructor(options: WaitingRoomOptions<News>) {
    this.options = options;
    this.loop = new Loop(
      REFRESH_MS,
      () => this.refreshAll(),
      () => this.noteFailure(),
    );
  }

  enter(waiter: Waiter): Seat<News> {
    const { promise, resolve } = deferred<Wake<News>>();
    const occupants = this.byCall.get(waiter.callId) ?? new Set();
    const occupant: Occupant<News> = {
      callId: waiter.callId,
      callerId: waiter.callerId,
      isWaiting: false,
      wake: (wake) => {
        if (!occupants.delete(occupant)) return;
        if (occupants.size === 0) this.byCall.delete(waiter.callId);
        resolve(wake);
      },
    };
    this.byCall.set(waiter.callId, occupants.add(occupant));
    return {
      wait: () => {
        occupant.isWaiting = true;
        return promise;
      },
      dismiss: () => occupant.wake({ reason: "dismissed" }),
    };
  }

  /** Takes a message from `WAKE_CHANNEL`. */
  hear(message: Buffer): void {
    const split = message.indexOf(SPACE);
    const news = this.options.parseNews(message.subarray(split + 1));
    this.wakeAll(message.toString("latin1", 0, split), { reason: "ended", news });
    this.options.onNews(news);
  }

  /** Asks about every call now, for when messages may have been missed. */
  refreshSoon(): void {
    this.loop.hasten();
  }

  close(): Promise<void> {
    return this.loop.stop();
  }

  private wakeAll(callId: string, wake: Wake<News>): void {
    for (const occupant of this.byCall.get(callId) ?? []) occupant.wake(wake);
  }

  private async refreshAll(): Promise<void> {
    const all = [...this.byCall.values()].flatMap((occupants) => [...occupants]);
    for (let first = 0; first < all.length; first += REFRESH_BATCH) {
      // Renewing a caller who left while an earlier batch was out would put off its grace period.
      const batch = all
        .slice(first, first + REFRESH_BATCH)
        .filter(
          (occupant) => occupant.isWaiting && this.byCall.get(occupant.callId)?.has(occupant),
        );
      for (const callId of await this.options.refresh(batch))
        this.wakeAll(callId, { reason: "ended" });
    }
    this.outage = undefined;
  }

  private noteFailure(): void {
    this.outage ??= new Deadline(this.options.patienceMs, "reaching Redis");
    if (!this.outage.expired) return;
    for (const callId of this.byCall.keys()) this.wakeAll(callId, { reason: "unreachable" });
  }
}
