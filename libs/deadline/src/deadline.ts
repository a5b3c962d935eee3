import { abortable } from "./waits.ts";

export class DeadlineExceeded extends Error {
  /** `deadline` is the one that ran out, which may be an ancestor of the one that was waited on. */
  constructor(deadline: Deadline) {
    super(`${deadline.label} did not finish within ${deadline.budgetMs} ms`);
    this.name = "DeadlineExceeded";
  }
}

/** A budget on the monotonic clock. Zero means that it is spent, never that there is no limit. */
export class Deadline {
  readonly budgetMs: number;
  readonly label: string;
  private readonly startedAt = performance.now();
  private readonly parent: Deadline | undefined;

  constructor(budgetMs: number, label: string, parent?: Deadline) {
    this.budgetMs = budgetMs;
    this.label = label;
    this.parent = parent;
  }

  get elapsedMs(): number {
    return performance.now() - this.startedAt;
  }

  get remainingMs(): number {
    return Math.max(0, this.earliest.endsAt - performance.now());
  }

  get expired(): boolean {
    return this.remainingMs === 0;
  }

  /** Whichever ends first, of this deadline and its ancestors. */
  get earliest(): Deadline {
    const inherited = this.parent?.earliest;
    return inherited && inherited.endsAt <= this.endsAt ? inherited : this;
  }

  /** A budget of its own that also ends when this one does. */
  child(budgetMs: number, label: string): Deadline {
    return new Deadline(budgetMs, label, this);
  }

  /** A budget that outlasts this one by a margin, for whoever must act if this one is ignored. */
  envelope(marginMs: number): Deadline {
    return new Deadline(this.remainingMs + marginMs, this.label);
  }

  /** Waits for `work` until the deadline. */
  async race<T>(work: Promise<T>): Promise<T> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const expiry = new Promise<never>((_, reject) => {
      timer = setTimeout(
        () => reject(new DeadlineExceeded(this.earliest)),
        Math.ceil(this.remainingMs),
      );
    });
    try {
      return await Promise.race([work, expiry]);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Whether `work` ended, in any way, before the deadline or `signal` did. */
  outlasts(work: Promise<unknown>, signal?: AbortSignal): Promise<boolean> {
    const ended = work.then(
      () => true,
      () => true,
    );
    return this.race(signal ? abortable(ended, signal) : ended).catch(() => false);
  }

  private get endsAt(): number {
    return this.startedAt + this.budgetMs;
  }
}
