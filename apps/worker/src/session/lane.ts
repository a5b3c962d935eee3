/** Tries to run a call, and returns the one that may start after it, if Redis named one. */
export type Attempt = (callId: string) => Promise<string | undefined>;

/** Runs one executor's calls, one at a time. Their order is Redis's: a job here is only a hint. */
export class Lane {
  /** The executor is known to be up. */
  isReady = false;
  /** Resolves once the call that is running, if any, has settled. */
  running: Promise<unknown> = Promise.resolve();
  private readonly attempt: Attempt;
  private working: Promise<void> | undefined;
  private current: string | undefined;
  private hint: string | undefined;

  constructor(attempt: Attempt) {
    this.attempt = attempt;
  }

  get isIdle(): boolean {
    return this.working === undefined;
  }

  offer(callId: string): void {
    if (callId === this.current) return;
    this.hint = callId;
    this.working ??= this.work();
  }

  async idle(): Promise<void> {
    while (this.working) await this.working;
  }

  private async work(): Promise<void> {
    while (this.hint !== undefined) {
      this.current = this.hint;
      this.hint = undefined;
      const next = await this.attempt(this.current);
      this.hint = next ?? this.hint;
    }
    this.current = undefined;
    this.working = undefined;
  }
}
