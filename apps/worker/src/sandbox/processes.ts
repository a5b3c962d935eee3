import { readNote } from "./folders.ts";
import { LooseProcesses } from "./loose-processes.ts";
import { NamespaceProcesses } from "./namespace-processes.ts";

/** All the processes of one sandbox, seen from outside. */
export interface Processes {
  /** Resolves once none is left. */
  kill(): Promise<void>;
  holdMoreThan(memoryBytes: number): boolean | Promise<boolean>;
}

/** Nothing until the sandbox's worker has noted them in its folder. */
export function processesOf(sandbox: string): Processes | undefined {
  const record = readNote(sandbox, "processes");
  if (record?.kind === "namespace") return new NamespaceProcesses(record.pid, record.identity);
  return record && new LooseProcesses(sandbox);
}
