import { existsSync, readdirSync, readFileSync, readlinkSync, statfsSync, statSync } from "node:fs";
import { sleep } from "@onetake/deadline";
import { signalIfAlive } from "@onetake/process";
import { INSIDE } from "./filesystem.ts";
import type { ProcessRecord } from "./folders.ts";
import type { Processes } from "./processes.ts";

const KiB = 1024;
const POLL_MS = 5;
/** What the kernel spends on a file, however empty. */
const INODE_BYTES = KiB;
const IN_MEMORY_FOLDERS = [INSIDE.workDir, INSIDE.scratchDir, INSIDE.sharedMemory];
const RESIDENT = /^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)/gm;
const PROPORTIONAL = /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)/gm;

/** The processes of one PID namespace, by the first of them. */
export class NamespaceProcesses implements Processes {
  private readonly pid: number;
  private readonly identity: string;

  constructor(pid: number, identity: string) {
    this.pid = pid;
    this.identity = identity;
  }

  static recordOf(pid: number): ProcessRecord {
    return { kind: "namespace", pid, identity: identityOf(pid) ?? "gone" };
  }

  /** The first process is the last to go: the kernel holds it back until the others are reaped. */
  async kill(): Promise<void> {
    while (this.alive && signalIfAlive(this.pid, "SIGKILL")) await sleep(POLL_MS);
  }

  holdMoreThan(limitBytes: number): boolean {
    const root = `/proc/${this.pid}/root`;
    // Until bubblewrap has built the walls, the root is not yet the sandbox's own.
    if (!this.alive || !existsSync(root + INSIDE.egressSocket)) return false;
    const fileBytes = sum(IN_MEMORY_FOLDERS.map((folder) => usedBytes(root + folder)));
    const members = processIds(`${root}/proc`).map((pid) => `${root}/proc/${pid}`);
    const resident = members.map((member) => bytesIn(`${member}/status`, RESIDENT));
    if (fileBytes + sum(resident) <= limitBytes) return false;
    // Resident sizes are cheap to read, but count a shared page once for each process that has it.
    const proportional = members.map(
      (member, index) => bytesIn(`${member}/smaps_rollup`, PROPORTIONAL) || (resident[index] ?? 0),
    );
    return fileBytes + sum(proportional) > limitBytes;
  }

  private get alive(): boolean {
    return identityOf(this.pid) === this.identity;
  }
}

/**
 * For a sandbox whose worker died before it could note the processes. A bubblewrap that loses its
 * parent in its first moments leaves a child that waits for ever, in the folder where it began.
 */
export async function killUnnoted(folder: string): Promise<void> {
  const place = placeOf(folder);
  if (process.platform !== "linux" || !place) return;
  const beganThere = (pid: string): boolean =>
    readOrEmpty(`/proc/${pid}/comm`) === "bwrap\n" && placeOf(`/proc/${pid}/cwd`) === place;
  const strays = (): string[] => processIds("/proc").filter(beganThere);
  while (strays().filter((pid) => signalIfAlive(Number(pid), "SIGKILL")).length > 0) {
    await sleep(POLL_MS);
  }
}

function placeOf(folder: string): string | undefined {
  try {
    const { dev, ino } = statSync(folder, { bigint: true });
    return `${dev}:${ino}`;
  } catch {
    return undefined;
  }
}

function processIds(proc: string): string[] {
  return readdirSync(proc).filter((name) => /^\d+$/.test(name));
}

/** Tells a living process from any other that has its id: later, or in another boot or container. */
function identityOf(pid: number): string | undefined {
  const stat = readOrEmpty(`/proc/${pid}/stat`);
  const [state, ...fields] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (!state || state === "Z") return undefined;
  const startTicks = fields[18];
  const boot = readOrEmpty("/proc/sys/kernel/random/boot_id").trim();
  return `${boot} ${readlinkSync("/proc/self/ns/pid")} ${startTicks}`;
}

function usedBytes(folder: string): number {
  const { blocks, bfree, bsize, files, ffree } = statfsSync(folder);
  return (blocks - bfree) * bsize + (files - ffree) * INODE_BYTES;
}

function bytesIn(path: string, kibibytes: RegExp): number {
  return KiB * sum([...readOrEmpty(path).matchAll(kibibytes)].map(([, size]) => Number(size)));
}

/** What /proc holds may go at any moment, with its process. */
export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch {
    return "";
  }
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
