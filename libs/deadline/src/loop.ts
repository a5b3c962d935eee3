/** Runs a pass at an interval, and sooner when asked, never two at once. */
export class Loop {
  private readonly intervalMs: number;
  private readonly pass: () => Promise<void>;
  private readonly onError: (error: unknown) => void;
  private timer: ReturnType<typeof setTimeout> | undefined;
  private running: Promise<void> | undefined;
  private wantedAgain = false;
  private stopped = false;

  constructor(intervalMs: number, pass: () => Promise<void>, onError: (error: unknown) => void) {
    this.intervalMs = intervalMs;
    this.pass = pass;
    this.onError = onError;
    this.timer = setTimeout(() => this.hasten(), intervalMs);
  }

  /** Begins a pass now, or straight after the one that is under way. */
  hasten(): void {
    if (this.stopped) return;
    this.wantedAgain = this.running !== undefined;
    if (this.wantedAgain) return;
    clearTimeout(this.timer);
    this.running = Promise.resolve()
      .then(this.pass)
      .catch(this.onError)
      .finally(() => {
        this.running = undefined;
        if (this.wantedAgain) this.hasten();
        else if (!this.stopped) this.timer = setTimeout(() => this.hasten(), this.intervalMs);
      });
  }

  /** Resolves once the pass that is under way, if any, has ended. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }
}
