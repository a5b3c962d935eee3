import { Loop } from "@onetake/deadline";
import type { Redis } from "ioredis";

const PING_MS = 2000;

export interface Subscription {
  onMessage(message: Buffer): void;
  /** Called each time Redis has confirmed the subscription. Messages before that may be lost. */
  onListening?(): void;
}

/** Keeps channels subscribed across reconnects. `redis` must have a `socketTimeout`. */
export class Subscriber {
  private readonly redis: Redis;
  private readonly subscriptions = new Map<string, Subscription>();
  private readonly pings: Loop;

  constructor(redis: Redis) {
    this.redis = redis;
    redis.on("messageBuffer", (channel: Buffer, message: Buffer) => {
      this.subscriptions.get(channel.toString())?.onMessage(message);
    });
    redis.on("ready", () => {
      for (const channel of this.subscriptions.keys()) void this.listen(channel);
    });
    // A subscriber sends nothing by itself, so without these a dead connection would go unnoticed.
    this.pings = new Loop(
      PING_MS,
      async () => void (await redis.ping()),
      () => {},
    );
  }

  async subscribe(channel: string, subscription: Subscription): Promise<void> {
    this.subscriptions.set(channel, subscription);
    await this.listen(channel);
  }

  unsubscribe(channel: string): void {
    this.subscriptions.delete(channel);
    this.redis.unsubscribe(channel).catch(() => {});
  }

  close(): void {
    void this.pings.stop();
    this.redis.disconnect();
  }

  private async listen(channel: string): Promise<void> {
    // A failure means that the connection is down, and the next `ready` tries again.
    const confirmed = await this.redis.subscribe(channel).catch(() => false);
    if (confirmed !== false) this.subscriptions.get(channel)?.onListening?.();
  }
}
