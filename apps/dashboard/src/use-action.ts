import { useState } from "preact/hooks";
import { refresh } from "./use-polled.ts";

/** Runs what a button does, and keeps the reason if it fails. */
export function useAction(): [act: (work: () => Promise<unknown>) => void, problem?: string] {
  const [problem, setProblem] = useState<string>();
  const act = (work: () => Promise<unknown>): void => {
    setProblem(undefined);
    work()
      .catch((error: Error) => setProblem(error.message))
      .finally(refresh);
  };
  return [act, problem];
}
