import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/*
 * All that a worker knows about its processes is also in its folder, so that its watchdog, or the
 * next worker to start, can act without it.
 *
 *   workers/WORKER/              locked for as long as the worker lives
 *     lease                      when its lease ends, by `machineNowMs`
 *     sandboxes/N/
 *       processes                which processes to kill
 *       activity                 rises when a first call begins and a last one ends: odd while busy
 *       verdict                  why the watchdog killed it
 *       egress                   the proxy's socket
 */

export const leaseFile = (worker: string): string => join(worker, "lease");
export const sandboxesFolder = (worker: string): string => join(worker, "sandboxes");
export const activityFile = (sandbox: string): string => join(sandbox, "activity");
export const egressSocket = (sandbox: string): string => join(sandbox, "egress");

export type Verdict = "memory" | "lease";

export type ProcessRecord =
  /** Killing the first process of a PID namespace kills them all. */
  | { kind: "namespace"; pid: number; identity: string }
  /** Without a namespace, the processes last seen: start times by id. */
  | { kind: "loose"; startTimes: Record<number, string> };

interface Notes {
  processes: ProcessRecord;
  verdict: Verdict;
}

export function writeNote<Name extends keyof Notes>(
  sandbox: string,
  name: Name,
  note: Notes[Name],
): void {
  const draft = join(sandbox, `${name}.${process.pid}`);
  writeFileSync(draft, JSON.stringify(note));
  renameSync(draft, join(sandbox, name));
}

/** A note that is missing, or that a power cut left empty, says nothing. */
export function readNote<Name extends keyof Notes>(
  sandbox: string,
  name: Name,
): Notes[Name] | undefined {
  try {
    return JSON.parse(readFileSync(join(sandbox, name), "utf8"));
  } catch {
    return undefined;
  }
}

export function foldersIn(parent: string): string[] {
  const entries = existsSync(parent) ? readdirSync(parent, { withFileTypes: true }) : [];
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(parent, name));
}
