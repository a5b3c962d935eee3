import { Session } from "node:inspector";

const IDLE_MS = 2000;
const WORTHWHILE_BYTES = 16 * 1024 * 1024;

/** Gives memory back to the system once calls have paused, which V8 by itself is slow to do. */
export class IdleSweeper {
  private readonly timer = setTimeout(() => this.sweep(), IDLE_MS).unref();
  private sweptRss = 0;

  postpone(): void {
    this.timer.refresh();
  }

  private sweep(): void {
    if (process.memoryUsage.rss() - this.sweptRss < WORTHWHILE_BYTES) return;
    const inspector = new Session();
    inspector.connect();
    inspector.post("HeapProfiler.collectGarbage", () => {
      this.sweptRss = process.memoryUsage.rss();
      setImmediate(() => inspector.disconnect());
    });
  }
}
