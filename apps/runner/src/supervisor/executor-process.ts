import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { Duplex, Writable } from "node:stream";
import { cutShort, type Failure } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import { Child } from "@onetake/process";
import { type BootConfig, CHANNEL_FD, Channel, type Handlers } from "@onetake/wire";
import { EXECUTOR_OUT_FD, type ExecutorMethods, type LaneMethods } from "../executor-protocol.ts";

const MiB = 1024 * 1024;
/** The browser needs the rest of the session's memory. */
const HEAP_SHARE = 0.6;
const LAST_WORDS_MS = 100;
/** Else glibc keeps some 10 MB that loading Playwright needed only for a moment. */
const THRIFTY_MALLOC = { MALLOC_ARENA_MAX: "1", MALLOC_MMAP_THRESHOLD_: "262144" };

/**
 * An executor has a process group of its own, so that killing it also kills what it started. This
 * shell stays in that group and kills it when the supervisor's end of descriptor 5 closes, which
 * needs no help from an executor that is stuck in a loop.
 */
const TETHER = '(exec 2>&- 3>&- 4>&-; read -r _ <&5; kill -s KILL 0) & exec "$@" 5<&-';

export function tempDirOf(config: BootConfig): string {
  return join(config.scratchDir, "tmp");
}

export class ExecutorProcess {
  readonly id = `repl_${randomUUID().replaceAll("-", "")}`;
  readonly channel: Channel<ExecutorMethods, LaneMethods>;
  /** Resolves once the process is gone and all that it said has been heard. */
  readonly ended: Promise<Failure>;
  alive = true;
  hasRun = false;
  private readonly child: Child;

  constructor(config: BootConfig, handlers: Handlers<LaneMethods>) {
    const heapMiB = Math.floor((config.limits.memoryBytes * HEAP_SHARE) / MiB);
    const node = [
      process.execPath,
      `--max-old-space-size=${heapMiB}`,
      "--max-semi-space-size=4",
      // Each call's code is new, and this cache would hold on to all of it.
      "--no-compilation-cache",
      "--experimental-vm-modules",
      "--disable-warning=ExperimentalWarning",
      join(__dirname, "executor.js"),
    ];
    const temp = tempDirOf(config);
    this.child = new Child("/bin/sh", ["-c", TETHER, "sh", ...node], {
      cwd: config.workDir,
      env: { PATH: process.env.PATH, LANG: "C.UTF-8", HOME: temp, TMPDIR: temp, ...THRIFTY_MALLOC },
      stdio: ["ignore", "ignore", "pipe", "pipe", "pipe", "pipe"],
    });
    const { stdio } = this.child.process;
    const input = (stdio[CHANNEL_FD] as Writable).on("error", () => {});
    this.channel = new Channel(stdio[EXECUTOR_OUT_FD] as Duplex, handlers, {
      write: (frame) => input.write(frame),
    });
    this.ended = this.awaitEnd(heapMiB).finally(() => {
      for (const pipe of stdio) pipe?.destroy();
    });
  }

  async kill(): Promise<void> {
    this.alive = false;
    void this.child.kill();
    await this.ended;
  }

  private async awaitEnd(heapMiB: number): Promise<Failure> {
    const { child, channel } = this;
    const drained = new Promise((resolve) => child.process.once("close", resolve));
    await Promise.race([child.exited, channel.closed]);
    this.alive = false;
    // One that is leaving by itself has the time to, so that its own exit code is the one reported.
    await new Deadline(LAST_WORDS_MS, "An executor's exit").outlasts(child.exited);
    const { description } = await child.kill();
    await new Deadline(LAST_WORDS_MS, "An executor's last words").outlasts(drained);
    return cutShort(
      "executor_crashed",
      /out of memory|heap limit|invalid (array|size|table)/i.test(child.stderrTail)
        ? `The code ran out of memory and was stopped: its heap may take ${heapMiB} MiB of the session's memory limit.`
        : `The executor ended before the code did (${description}).`,
    );
  }

  /** For an executor that did not come up. */
  get complaint(): string {
    return this.child.stderrTail.trim();
  }
}
