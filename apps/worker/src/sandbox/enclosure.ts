import type { IOType, SpawnOptions } from "node:child_process";
import { mkdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { Limits } from "@onetake/contract";
import type { BootConfig } from "@onetake/wire";

/** Standard error, and then the channel. */
export const SUPERVISOR_STDIO: IOType[] = ["ignore", "ignore", "pipe", "pipe"];
/** Where bubblewrap says which process is the first in its namespace. */
export const INFO_FD = SUPERVISOR_STDIO.length;

export interface EnclosureConfig {
  dataDir: string;
  workerFolder: string;
  /** The path of the supervisor's bundle. */
  supervisor: string;
  chromium: string;
  ffmpeg?: string;
  limits: Limits;
}

/** How to start one supervisor, and what to tell it. */
export interface Launch {
  hasNamespace: boolean;
  program: string;
  args: string[];
  options: SpawnOptions;
  boot: BootConfig;
}

export type Enclosure = (folder: string, egressSocket: string) => Launch;

/** With `ONETAKE_SANDBOX=off`: folders of its own and none of our environment, but no walls. */
export function openEnclosure({
  supervisor,
  chromium,
  ffmpeg,
  limits,
}: EnclosureConfig): Enclosure {
  const chromiumSandbox = process.platform === "darwin";
  return (folder, egressSocket) => {
    const workDir = join(realpathSync(folder), "work");
    const scratchDir = join(folder, "tmp");
    mkdirSync(workDir);
    mkdirSync(scratchDir);
    const env = { PATH: "/usr/bin:/bin", HOME: scratchDir, TMPDIR: scratchDir };
    return {
      hasNamespace: false,
      program: process.execPath,
      args: [supervisor],
      options: { cwd: workDir, env, stdio: SUPERVISOR_STDIO },
      boot: { chromium, chromiumSandbox, ffmpeg, workDir, scratchDir, egressSocket, limits },
    };
  };
}
