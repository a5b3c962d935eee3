import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { signalIfAlive } from "@onetake/process";
import { type ProcessRecord, readNote, writeNote } from "./folders.ts";
import type { Processes } from "./processes.ts";

const PS_ARGS = ["-A", "-o", "pid=,ppid=,pgid=,rss=,state=,lstart="];

interface Row {
  pid: number;
  parent: number;
  group: number;
  residentBytes: number;
  startTime: string;
}

/**
 * Where no namespace holds them together: the processes seen before, their descendants and their
 * groups. Each look is noted, so a process that has lost its parent since is still known.
 */
export class LooseProcesses implements Processes {
  private readonly folder: string;
  private startTimes: Record<number, string> = {};

  constructor(folder: string) {
    this.folder = folder;
  }

  static async recordOf(pid: number): Promise<ProcessRecord> {
    const rows = (await livingProcesses()).filter((row) => row.pid === pid);
    return { kind: "loose", startTimes: startTimesOf(rows) };
  }

  async kill(): Promise<void> {
    let signalled: Row[];
    do signalled = (await this.look()).filter(({ pid }) => signalIfAlive(pid, "SIGKILL"));
    while (signalled.length > 0);
  }

  async holdMoreThan(limitBytes: number): Promise<boolean> {
    const members = await this.look();
    writeNote(this.folder, "processes", { kind: "loose", startTimes: this.startTimes });
    return members.reduce((total, row) => total + row.residentBytes, 0) > limitBytes;
  }

  private async look(): Promise<Row[]> {
    const noted = readNote(this.folder, "processes");
    const known = { ...(noted?.kind === "loose" && noted.startTimes), ...this.startTimes };
    const rows = await livingProcesses();
    const members = new Set(rows.filter((row) => known[row.pid] === row.startTime));
    // A set's iterator also visits what is added on the way.
    for (const { pid, group } of members) {
      for (const row of rows) if (row.parent === pid || row.group === group) members.add(row);
    }
    this.startTimes = startTimesOf([...members]);
    return [...members];
  }
}

function startTimesOf(rows: Row[]): Record<number, string> {
  return Object.fromEntries(rows.map(({ pid, startTime }) => [pid, startTime]));
}

async function livingProcesses(): Promise<Row[]> {
  const env = { PATH: "/usr/bin:/bin", TZ: "UTC" };
  const { stdout } = await promisify(execFile)("ps", PS_ARGS, { env, maxBuffer: Infinity });
  return stdout
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , , , state]) => !state?.startsWith("Z"))
    .map(([pid, parent, group, kibibytes, , ...startTime]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      residentBytes: Number(kibibytes) * 1024,
      startTime: startTime.join(" "),
    }));
}
