import { useEffect, useState } from "preact/hooks";

const INTERVAL_MS = 1500;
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
    const poll = async (): Promise<void> => {
      if (reading || document.hidden) return;
      reading = true;
      const news = await read().then(
        (value) => ({ value, problem: undefined }),
        (error: Error) => ({ problem: error.message }),
      );
      reading = false;
      if (mounted) setPolled((last) => ({ ...last, ...news }));
    };
    void poll();
    const timer = setInterval(poll, INTERVAL_MS);
    changes.addEventListener("change", poll);
    return () => {
      mounted = false;
      clearInterval(timer);
      changes.removeEventListener("change", poll);
    };
  }, inputs);
  return polled;
}
