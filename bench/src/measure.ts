import { setTimeout as sleep } from "node:timers/promises";

/** `caller` says who does it, where several do. */
export type Work = (index: number, caller?: number) => Promise<unknown>;

let lastIndex = 0;

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

export async function timed(work: Work): Promise<number> {
  const startedAt = performance.now();
  await work(++lastIndex);
  return performance.now() - startedAt;
}

/** The median time of `work` in milliseconds. Each run gets a number that no other has had. */
export async function medianMs(count: number, work: Work, pauseMs = 0): Promise<number> {
  const times: number[] = [];
  while (times.length < count) {
    if (pauseMs > 0) await sleep(pauseMs);
    times.push(await timed(work));
  }
  return median(times);
}

/** How often a second `work` is done, by callers who each wait for their answer. */
export async function perSecond(callers: number, seconds: number, work: Work): Promise<number> {
  const startedAt = performance.now();
  let done = 0;
  await Promise.all(
    Array.from({ length: callers }, async (_, caller) => {
      for (; performance.now() - startedAt < seconds * 1000; done++)
        await work(++lastIndex, caller);
    }),
  );
  return (done * 1000) / (performance.now() - startedAt);
}

/** Rivals take turns, so that drift hits all alike. The first round warms them up and is dropped. */
export async function inTurns<Name extends string>(
  rounds: number,
  rivals: Record<Name, () => Promise<number>>,
): Promise<Record<Name, number>> {
  const figures = Object.keys(rivals).map((name) => ({
    name: name as Name,
    rounds: [] as number[],
  }));
  for (let round = 0; round <= rounds; round++) {
    for (const figure of figures) figure.rounds.push(await rivals[figure.name]());
  }
  return Object.fromEntries(
    figures.map(({ name, rounds }) => [name, median(rounds.slice(1))]),
  ) as Record<Name, number>;
}
