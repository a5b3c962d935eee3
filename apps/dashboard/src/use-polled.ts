import { useEffect, useState } from "preact/hooks";

const INTERVAL_MS = 1500;
/** A read that was slow, as a search of a long history is, is followed by this many times its length of rest. */
const REST_FACTOR = 10;
const MAX_REST_MS = 15_000;
const changes = new EventTarget();

export interface Polled<T> {
  value?: T;
  problem?: string;
}

/** Has everything on the page read again now. */
export function refresh(): void {
  changes.dispatchEvent(new Event("change"));
}

/** Reads again and again while the tab is visible, never twice at once. The last value outlasts an error. */
export function usePolled<T>(read: () => Promise<T>, inputs: unknown[]): Polled<T> {
  const [polled, setPolled] = useState<Polled<T>>({});
  useEffect(() => {
    let mounted = true;
    let reading = false;
    let restsUntil = 0;
    const poll = async (): Promise<void> => {
      if (reading || document.hidden) return;
      reading = true;
      const begunAt = performance.now();
      const news = await read().then(
        (value) => {
          restsUntil = begunAt + Math.min(REST_FACTOR * (performance.now() - begunAt), MAX_REST_MS);
          return { value, problem: undefined };
        },
        (error: Error) => ({ problem: error.message }),
      );
      reading = false;
      if (mounted) setPolled((last) => ({ ...last, ...news }));
    };
    void poll();
    const timer = setInterval(() => performance.now() >= restsUntil && poll(), INTERVAL_MS);
    changes.addEventListener("change", poll);
    return () => {
      mounted = false;
      clearInterval(timer);
      changes.removeEventListener("change", poll);
    };
  }, inputs);
  return polled;
}
