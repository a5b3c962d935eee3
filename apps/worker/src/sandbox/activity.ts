import { SharedNumber } from "./shared-number.ts";

/** Well within a round of the watchdog. Calls that follow each other this closely share one note. */
const LINGER_MS = 20;

/** Tells the watchdog of a sandbox's calls, by a count that is odd while one may be running. */
export class Activity {
  private readonly note: SharedNumber;
  private count = 0;
  private running = 0;
  private linger: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(path: string) {
    this.note = new SharedNumber(path);
    // Claims its place on disk now, so that a full disk cannot fail a call's note.
    this.raise(0);
  }

  get isRunning(): boolean {
    return this.running > 0;
  }

  /** Calls may overlap. */
  begin(): void {
    this.running++;
    if (this.count % 2 === 0) this.raise(1);
  }

  end(): void {
    if (--this.running > 0) return;
    this.linger ??= setTimeout(() => {
      this.linger = undefined;
      try {
        this.raise(this.isRunning ? 2 : 1);
      } catch {
        // The watchdog goes on taking the sandbox for busy, which is the safe side.
      }
    }, LINGER_MS).unref();
  }

  close(): void {
    this.isClosed = true;
    this.note.close();
  }

  private raise(by: number): void {
    this.count += by;
    if (!this.isClosed) this.note.write(this.count);
  }
}
