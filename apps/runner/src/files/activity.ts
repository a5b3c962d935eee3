import { watch } from "node:fs";
import { setImmediate } from "node:timers/promises";

/** Knows whether a folder was touched, so that one that was not needs no survey. */
export class Activity {
  private touched = false;
  private written = new Set<string>();
  private lastEventAt = 0;
  /** Only Linux has queued an event by the time that the write returns. */
  private reliable = process.platform === "linux";

  constructor(folder: string) {
    try {
      watch(folder, { persistent: false }, (type, name) => {
        this.touched = true;
        this.lastEventAt = performance.now();
        if (type === "change" && name && this.reliable) this.written.add(name);
      }).on("error", () => this.distrust());
    } catch {
      // A user may have only so many watches.
      this.distrust();
    }
  }

  get quietMs(): number {
    return performance.now() - this.lastEventAt;
  }

  distrust(): void {
    this.reliable = false;
  }

  /** Resolves once the event loop has polled for the events of all writes so far. */
  async catchUp(): Promise<void> {
    await setImmediate();
    await setImmediate();
  }

  /**
   * Undefined if nothing happened since the last time. Else the files written in place, which two
   * writes within one tick of the file system's clock would leave with the same stamp.
   */
  take(): Set<string> | undefined {
    if (this.reliable && !this.touched) return undefined;
    const { written } = this;
    this.touched = false;
    this.written = new Set();
    return written;
  }
}
