import { spawnSync } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";

/** macOS and the BSDs lock as they open. Node does not name the flag. */
const O_EXLOCK = 0x20;
const FLOCK_HELD_EXIT_CODE = 1;

/**
 * Locks a folder and gives the descriptor that holds the lock, or nothing if someone else does.
 * The kernel frees it when its last holder ends, however that happens, and shows it to every
 * container that shares the folder. A process id in a file does neither.
 */
export function tryLockFolder(folder: string): number | undefined {
  if (process.platform !== "linux") return lockOnOpen(folder);
  const fd = openSync(folder, constants.O_RDONLY);
  // The lock belongs to the open folder, so it stays with us when flock(1) exits.
  const { status, error } = spawnSync("flock", ["-n", "0"], { stdio: [fd, "ignore", "ignore"] });
  if (status === 0) return fd;
  closeSync(fd);
  if (status === FLOCK_HELD_EXIT_CODE) return undefined;
  throw new Error(`Cannot lock ${folder}: ${error?.message ?? `flock gave exit code ${status}`}`);
}

function lockOnOpen(folder: string): number | undefined {
  try {
    return openSync(folder, constants.O_RDONLY | constants.O_NONBLOCK | O_EXLOCK);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EAGAIN") return undefined;
    throw error;
  }
}
