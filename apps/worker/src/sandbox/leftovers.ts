import { randomBytes } from "node:crypto";
import { closeSync, existsSync, mkdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { removeShortPath, tryLockFolder } from "@onetake/process";
import { foldersIn, sandboxesFolder } from "./folders.ts";
import { killUnnoted } from "./namespace-processes.ts";
import { processesOf } from "./processes.ts";

export interface ClaimedFolder {
  path: string;
  /** The descriptor that holds its lock. */
  lock: number;
}

/** Makes a folder under `workers` that every neighbour sees to be in use until this process ends. */
export function claimWorkerFolder(workers: string): ClaimedFolder {
  for (;;) {
    const path = join(workers, randomBytes(4).toString("hex"));
    mkdirSync(path, { recursive: true, mode: 0o700 });
    // Until it is locked, a neighbour may take it for a leftover and remove it.
    const lock = lockIfThere(path);
    if (lock !== undefined) return { path, lock };
  }
}

/** Ends what dead workers left under `workers`. A worker that is only frozen still has its lock. */
export async function removeDeadWorkers(
  workers: string,
  onError: (error: unknown) => void,
): Promise<void> {
  const removeIfDead = async (folder: string): Promise<void> => {
    const lock = lockIfThere(folder);
    if (lock !== undefined) await removeWorker(folder).finally(() => closeSync(lock));
  };
  await Promise.all(foldersIn(workers).map((folder) => removeIfDead(folder).catch(onError)));
}

export async function removeWorker(folder: string): Promise<void> {
  await Promise.all(foldersIn(sandboxesFolder(folder)).map(removeSandbox));
  removeShortPath(folder);
  await removeFolder(folder);
}

export async function removeSandbox(folder: string): Promise<void> {
  await (processesOf(folder)?.kill() ?? killUnnoted(folder));
  await removeFolder(folder);
}

/** Tries again if the watchdog wrote a note meanwhile. */
function removeFolder(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true, maxRetries: 5 });
}

function lockIfThere(folder: string): number | undefined {
  try {
    const lock = tryLockFolder(folder);
    if (lock === undefined || existsSync(folder)) return lock;
    closeSync(lock);
  } catch (error) {
    if (existsSync(folder)) throw error;
  }
  return undefined;
}
