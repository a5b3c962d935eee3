import { Loop } from "@onetake/deadline";
import type { Store } from "@onetake/store";

const FLUSH_MS = 100;
const BATCH = 200;
const MAX_HELD = 100_000;

/** Tells Redis which answers have reached a caller, in batches and off any call's path. */
export class Deliveries {
  private readonly store: Store;
  private readonly calls = new Set<string>();
  private readonly loop: Loop;

  constructor(store: Store) {
    this.store = store;
    this.loop = new Loop(
      FLUSH_MS,
      () => this.flush(),
      () => {},
    );
  }

  /** One that is left out stays unread until its retention ends, which is safe. */
  note(callId: string): void {
    if (this.calls.size < MAX_HELD) this.calls.add(callId);
  }

  async close(): Promise<void> {
    await this.loop.stop();
    await this.flush().catch(() => {});
  }

  private async flush(): Promise<void> {
    const all = [...this.calls];
    for (let first = 0; first < all.length; first += BATCH) {
      const batch = all.slice(first, first + BATCH);
      await this.store.calls.markDelivered(batch);
      for (const callId of batch) this.calls.delete(callId);
    }
  }
}
