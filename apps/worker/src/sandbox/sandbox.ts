import type { Duplex, Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { type BrowserOptions, transportLimits } from "@onetake/contract";
import { Deadline, deferred } from "@onetake/deadline";
import { Child } from "@onetake/process";
import {
  CHANNEL_FD,
  Channel,
  DONE,
  type Handlers,
  type SupervisorMethods,
  type WorkerMethods,
} from "@onetake/wire";
import type { Logger } from "pino";
import { Activity } from "./activity.ts";
import type { EgressProxy } from "./egress/proxy.ts";
import { INFO_FD, type Launch } from "./enclosure.ts";
import { activityFile, readNote, type Verdict, writeNote } from "./folders.ts";
import { removeSandbox } from "./leftovers.ts";
import { LooseProcesses } from "./loose-processes.ts";
import { NamespaceProcesses } from "./namespace-processes.ts";
import { processesOf } from "./processes.ts";

const BOOT_MS = 60_000;
/** For the first process to exit by itself once the others are dead, and so to say how they died. */
const EXIT_MS = 1000;

export interface Ending {
  cause: Verdict | "destroyed" | "crashed";
  description: string;
}

export interface SandboxParts {
  folder: string;
  launch: Launch;
  egress: EgressProxy;
  leaseHasEnded(): boolean;
  log: Logger;
}

/** One supervisor, with its browser and its executors, from the outside. */
export class Sandbox {
  readonly channel: Channel<SupervisorMethods, WorkerMethods>;
  /** Resolves once all its processes are gone and its folder is removed. Never rejects. */
  readonly ended: Promise<Ending>;
  private readonly parts: SandboxParts;
  private readonly child: Child;
  private readonly stream: Duplex;
  private readonly activity: Activity;
  private readonly noted: Promise<void>;
  private readonly doomed = deferred<Ending["cause"]>();
  private handlers: Handlers<WorkerMethods> | undefined;
  private ending = false;

  constructor(parts: SandboxParts) {
    const { program, args, options, boot } = parts.launch;
    this.parts = parts;
    this.activity = new Activity(activityFile(parts.folder));
    this.child = new Child(program, args, options);
    this.stream = this.child.process.stdio[CHANNEL_FD] as Duplex;
    const handlers: Handlers<WorkerMethods> = {
      changed: (changes, bytes) => this.handlers?.changed(changes, bytes) ?? DONE,
      stepDone: (step, bytes) => this.handlers?.stepDone(step, bytes) ?? DONE,
    };
    this.channel = new Channel(this.stream, handlers, {
      maxFrameBytes: transportLimits(boot.limits).frameBytes,
    });
    // A worker that thaws finds bytes waiting from code that has since been reported lost.
    parts.egress.beforeSending(() => this.dieIfLeaseEnded());
    this.noted = this.noteProcesses();
    this.noted.catch(() => this.doom("crashed"));
    void Promise.race([this.channel.closed, this.child.exited]).then(() => this.doom("crashed"));
    this.ended = this.doomed.promise.then((cause) => this.end(cause));
  }

  /** Resolves once the browser is up. Otherwise it leaves nothing behind, and says why. */
  async boot(): Promise<void> {
    try {
      const booted = this.noted.then(() => this.channel.request("boot", this.parts.launch.boot));
      await new Deadline(BOOT_MS, "Starting the browser").race(booted);
    } catch (error) {
      this.doom("crashed");
      const { cause, description } = await this.ended;
      const reason = cause === "crashed" ? (error as Error).message : description;
      // No user code has run, so what it printed holds no secret.
      throw new Error(`A sandbox did not start: ${reason} ${this.child.stderrTail}`.trim());
    }
  }

  /** Says who is told of changes and completed steps from now on. */
  serve(handlers: Handlers<WorkerMethods> | undefined): void {
    this.handlers = handlers;
  }

  /** Also cuts the connections that are open. */
  useUpstream(proxy: BrowserOptions["proxy"]): void {
    this.parts.egress.useUpstream(proxy);
  }

  /** A sentence for each place denied since the last take, and each that may explain `error`. */
  takeDenials(error?: string): string[] {
    return this.parts.egress.refusals.take(error);
  }

  /** From here until just after `endCall`, the sandbox dies with the lease. Calls may overlap. */
  beginCall(): void {
    this.activity.begin();
    // Checked after the note: if we freeze from here on, the watchdog knows of the call.
    this.dieIfLeaseEnded();
  }

  endCall(): void {
    this.activity.end();
  }

  async destroy(): Promise<void> {
    this.doom("destroyed");
    await this.ended;
  }

  private dieIfLeaseEnded(): void {
    if (this.activity.isRunning && this.parts.leaseHasEnded()) this.doom("lease");
  }

  private async noteProcesses(): Promise<void> {
    const { pid = 0, stdio } = this.child.process;
    if (!this.parts.launch.hasNamespace) {
      return writeNote(this.parts.folder, "processes", await LooseProcesses.recordOf(pid));
    }
    const info = (await json(stdio[INFO_FD] as Readable)) as { "child-pid": number };
    writeNote(this.parts.folder, "processes", NamespaceProcesses.recordOf(info["child-pid"]));
  }

  /** The first cause stands. Nothing more reaches the sandbox, or the network from it. */
  private doom(cause: Ending["cause"]): void {
    if (this.ending) return;
    this.ending = true;
    this.doomed.resolve(cause);
    this.parts.egress.close();
    // Corked and not closed: a supervisor that exits on its own would orphan its children.
    this.stream.cork();
  }

  private async end(cause: Ending["cause"]): Promise<Ending> {
    const { folder, log } = this.parts;
    const report = (err: unknown): void => log.error({ err, folder }, "A sandbox was not removed");
    await new Deadline(EXIT_MS, "Noting a sandbox's processes").outlasts(this.noted);
    await processesOf(folder)?.kill().catch(report);
    await new Deadline(EXIT_MS, "Ending a sandbox").outlasts(this.child.exited);
    const exit = await this.child.kill();
    for (const stream of this.child.process.stdio) stream?.destroy();
    await this.noted.catch(() => {});
    const verdict = cause === "crashed" ? readNote(folder, "verdict") : undefined;
    this.activity.close();
    await removeSandbox(folder).catch(report);
    return this.describe(verdict ?? cause, exit.description);
  }

  private describe(cause: Ending["cause"], exit: string): Ending {
    const limitMiB = Math.round(this.parts.launch.boot.limits.memoryBytes / 2 ** 20);
    const descriptions: Record<Ending["cause"], string> = {
      memory: `The session was stopped at its memory limit of ${limitMiB} MiB (ONETAKE_MAX_MEMORY_BYTES)`,
      lease: "The session was stopped because its worker's lease ended",
      destroyed: "The session's browser was closed",
      crashed: `The session's sandbox ended unexpectedly (${exit})`,
    };
    return { cause, description: descriptions[cause] };
  }
}
