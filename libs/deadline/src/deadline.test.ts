import { describe, expect, test } from "vitest";
import { Deadline, DeadlineExceeded, deferred, Loop, retry, sleep } from "./index.ts";

const never = new Promise(() => {});

describe("a deadline", () => {
  test("names the budget that ran out, its own or its parent's", async () => {
    const call = new Deadline(20, "the call");
    await expect(call.child(1, "step 1").race(never)).rejects.toThrow("step 1 did not finish");
    await expect(call.child(60_000, "step 2").race(never)).rejects.toThrow(
      "the call did not finish",
    );
  });

  test("of zero is spent", async () => {
    await expect(new Deadline(0, "nothing").race(never)).rejects.toBeInstanceOf(DeadlineExceeded);
  });

  test("is outlasted by its envelope", () => {
    expect(new Deadline(0, "call").envelope(60_000).expired).toBe(false);
  });
});

describe("retry", () => {
  const policy = (overrides) => ({
    retries: 2,
    delayMs: 0,
    deadline: new Deadline(60_000, "the call"),
    isRetryable: () => true,
    ...overrides,
  });
  const failing = (times) => {
    let attempts = 0;
    return async () => {
      if (++attempts <= times) throw new Error(`failure ${attempts}`);
      return attempts;
    };
  };

  test("hides early failures and reports each attempt", async () => {
    const seen = [];
    const onAttempt = ({ success }) => seen.push(success);
    expect(await retry(policy({ onAttempt }), failing(2))).toBe(3);
    expect(seen).toEqual([false, false, true]);
  });

  test("throws the last failure with no pause after it", async () => {
    const delayMs = (_, attempt) => (attempt === 3 ? 50_000 : 0);
    await expect(retry(policy({ delayMs }), failing(9))).rejects.toThrow("failure 3");
  });

  test("stops at a failure that is not retryable", async () => {
    await expect(retry(policy({ isRetryable: () => false }), failing(9))).rejects.toThrow(
      "failure 1",
    );
  });

  test("ends a pause at the deadline", async () => {
    const short = policy({ delayMs: 50_000, deadline: new Deadline(10, "the call") });
    await expect(retry(short, failing(1))).rejects.toBeInstanceOf(DeadlineExceeded);
  });
});

test("a sleep ends with its signal", async () => {
  await expect(sleep(50_000, AbortSignal.abort(new Error("left")))).rejects.toThrow("left");
});

test("a loop that is hastened during a pass runs one more, after it", async () => {
  const passes = [deferred(), deferred()];
  const second = deferred();
  let begun = 0;
  const pass = () => {
    if (++begun === 2) second.resolve();
    return passes[begun - 1].promise;
  };
  const loop = new Loop(50_000, pass, second.reject);
  for (let i = 0; i < 3; i++) loop.hasten();
  for (const { resolve } of passes) resolve();
  await second.promise;
  await loop.stop();
  expect(begun).toBe(2);
});
