import {
  activityFile,
  foldersIn,
  leaseFile,
  sandboxesFolder,
  type Verdict,
  writeNote,
} from "./folders.ts";
import { LooseProcesses } from "./loose-processes.ts";
import { type Processes, processesOf } from "./processes.ts";
import { machineNowMs, SharedNumber } from "./shared-number.ts";

export const PATROL_MS = 50;
const BUSY_WEIGHING_MS = 100;
/** Without a namespace each weighing starts `ps`. */
const LOOSE_WEIGHING_MS = 250;
/** A call that ends within a round has had little time to allocate. */
const BRIEF_CALLS_WEIGHING_MS = 1000;
const IDLE_WEIGHING_MS = 2000;
/** With many sandboxes each is weighed less often, and the lease is still checked on time. */
const WEIGHING_BUDGET_MS = 10;

interface Watched {
  folder: string;
  processes: Processes;
  activity: SharedNumber;
  activityWhenWeighed: number;
  activityLastRound: number;
  weighedAt: number;
  condemned: boolean;
}

/** What the watchdog checks on each round, from the worker's folder alone. */
export class Patrol {
  private readonly workerFolder: string;
  private readonly memoryBytes: number;
  private readonly lease: SharedNumber;
  private readonly watched = new Map<string, Watched>();

  constructor(workerFolder: string, memoryBytes: number) {
    this.workerFolder = workerFolder;
    this.memoryBytes = memoryBytes;
    this.lease = new SharedNumber(leaseFile(workerFolder));
  }

  round(): void {
    this.notice(new Set(foldersIn(sandboxesFolder(this.workerFolder))));
    const sandboxes = [...this.watched.values()].filter(({ condemned }) => !condemned);
    const now = machineNowMs();
    if (now >= this.lease.read()) {
      for (const sandbox of sandboxes) if (isBusy(sandbox)) void condemn(sandbox, "lease");
    }
    for (const sandbox of sandboxes.sort((a, b) => a.weighedAt - b.weighedAt)) {
      if (machineNowMs() - now > WEIGHING_BUDGET_MS) break;
      const activity = sandbox.activity.read();
      if (now - sandbox.weighedAt >= weighingIntervalMs(sandbox, activity))
        void this.weigh(sandbox);
      sandbox.activityLastRound = activity;
    }
  }

  private notice(folders: Set<string>): void {
    for (const [folder, { activity }] of this.watched) {
      if (folders.delete(folder)) continue;
      activity.close();
      this.watched.delete(folder);
    }
    for (const folder of folders) {
      const processes = processesOf(folder);
      if (!processes) continue;
      const activity = new SharedNumber(activityFile(folder));
      const unweighed = {
        activityWhenWeighed: -1,
        activityLastRound: -1,
        weighedAt: 0,
        condemned: false,
      };
      this.watched.set(folder, { folder, processes, activity, ...unweighed });
    }
  }

  private async weigh(sandbox: Watched): Promise<void> {
    sandbox.weighedAt = machineNowMs();
    sandbox.activityWhenWeighed = sandbox.activity.read();
    try {
      if (await sandbox.processes.holdMoreThan(this.memoryBytes)) await condemn(sandbox, "memory");
    } catch {
      // It is still starting, or has just ended. The next round tells which.
    }
  }
}

function isBusy({ activity }: Watched): boolean {
  return activity.read() % 2 === 1;
}

function weighingIntervalMs(sandbox: Watched, activity: number): number {
  if (isBusy(sandbox) && activity === sandbox.activityLastRound) {
    return sandbox.processes instanceof LooseProcesses ? LOOSE_WEIGHING_MS : BUSY_WEIGHING_MS;
  }
  return activity === sandbox.activityWhenWeighed ? IDLE_WEIGHING_MS : BRIEF_CALLS_WEIGHING_MS;
}

async function condemn(sandbox: Watched, verdict: Verdict): Promise<void> {
  sandbox.condemned = true;
  try {
    writeNote(sandbox.folder, "verdict", verdict);
  } catch {
    // A full disk costs the reason, but must not save the code.
  }
  await sandbox.processes.kill();
}
