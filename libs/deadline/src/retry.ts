import { type Deadline, DeadlineExceeded } from "./deadline.ts";
import { sleep } from "./waits.ts";

export interface RetryPolicy {
  /** Attempts after the first. */
  retries: number;
  delayMs: number | ((error: unknown, attempt: number) => number);
  deadline: Deadline;
  isRetryable(error: unknown): boolean;
  /** Told of each attempt as it ends. */
  onAttempt?(outcome: { success: boolean; error?: unknown; durationMs: number }): void;
  signal?: AbortSignal;
}

/** Runs `attempt` until it succeeds. Only the last failure escapes, and no pause follows it. */
export async function retry<T>(policy: RetryPolicy, attempt: () => Promise<T>): Promise<T> {
  const { retries, delayMs, deadline, signal } = policy;
  for (let number = 1; ; number++) {
    const startedAt = performance.now();
    try {
      const value = await attempt();
      policy.onAttempt?.({ success: true, durationMs: performance.now() - startedAt });
      return value;
    } catch (error) {
      policy.onAttempt?.({ success: false, error, durationMs: performance.now() - startedAt });
      if (number > retries || !policy.isRetryable(error)) throw error;
      const pauseMs = typeof delayMs === "number" ? delayMs : delayMs(error, number);
      const outOfTime = pauseMs >= deadline.remainingMs;
      await sleep(Math.min(pauseMs, deadline.remainingMs), signal);
      if (outOfTime) throw new DeadlineExceeded(deadline.earliest);
    }
  }
}
