import { closeSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Limits } from "@onetake/contract";
import { shortPathTo } from "@onetake/process";
import type { Logger } from "pino";
import { bubblewrapEnclosure } from "./bubblewrap.ts";
import { Gate, type Target } from "./egress/gate.ts";
import { EgressProxy } from "./egress/proxy.ts";
import { parseEgressRule } from "./egress/rules.ts";
import { type Enclosure, openEnclosure } from "./enclosure.ts";
import { egressSocket, leaseFile, sandboxesFolder } from "./folders.ts";
import {
  type ClaimedFolder,
  claimWorkerFolder,
  removeDeadWorkers,
  removeSandbox,
  removeWorker,
} from "./leftovers.ts";
import { Sandbox } from "./sandbox.ts";
import { machineNowMs, SharedNumber } from "./shared-number.ts";
import { Watchdog } from "./watchdog.ts";

export interface HostConfig {
  dataDir: string;
  sandbox: boolean;
  chromium: string;
  ffmpeg?: string;
  limits: Limits;
  /** Hosts, `host:port` and CIDR ranges. */
  egressAllow: string[];
  /** Onetake's Redis and Sentinels as they are now. They are refused whatever `egressAllow` says. */
  ownServices(): Target[];
  log: Logger;
}

/** What follows the worker's folder. Without walls, Chromium's own socket is in there too. */
const SOCKET_NAME_BYTES = { on: 26, off: 70 };

const bundle = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** One worker's sandboxes, with the folder and the watchdog that they share. */
export class SandboxHost {
  private readonly log: Logger;
  private readonly gate: Gate;
  private readonly folder: ClaimedFolder;
  private readonly shortFolder: string;
  private readonly enclosure: Enclosure;
  private readonly lease: SharedNumber;
  private readonly watchdog: Watchdog;
  private readonly sandboxes = new Set<Sandbox>();
  private readonly launches = new Set<Promise<Sandbox>>();
  private trustedUntil = Number.POSITIVE_INFINITY;
  private launchCount = 0;
  private closed: Promise<void> | undefined;

  private constructor(config: HostConfig, folder: ClaimedFolder, enclosure: Enclosure) {
    this.log = config.log;
    this.gate = new Gate(config.egressAllow.map(parseEgressRule), () => config.ownServices());
    this.folder = folder;
    this.shortFolder = shortPathTo(folder.path, SOCKET_NAME_BYTES[config.sandbox ? "on" : "off"]);
    this.enclosure = enclosure;
    this.lease = new SharedNumber(leaseFile(folder.path));
    this.lease.write(this.trustedUntil);
    const { memoryBytes } = config.limits;
    this.watchdog = new Watchdog(bundle("./watchdog.js"), folder.path, memoryBytes, this.log);
  }

  static async start(config: HostConfig): Promise<SandboxHost> {
    const workers = resolve(config.dataDir, "workers");
    await removeDeadWorkers(workers, (err) =>
      config.log.warn({ err }, "A dead worker's folder was not removed"),
    );
    const folder = claimWorkerFolder(workers);
    let host: SandboxHost | undefined;
    try {
      const supervisor = bundle("./runner/supervisor.js");
      const enclose = config.sandbox ? bubblewrapEnclosure : openEnclosure;
      const enclosure = await enclose({ ...config, supervisor, workerFolder: folder.path });
      host = new SandboxHost(config, folder, enclosure);
      await host.watchdog.started();
      return host;
    } catch (error) {
      await (host ? host.close() : release(folder));
      throw error;
    }
  }

  /** Resolves once the sandbox's browser is up. A launch that fails leaves nothing behind. */
  async launch(): Promise<Sandbox> {
    const launch = this.openSandbox();
    this.launches.add(launch);
    return launch.finally(() => this.launches.delete(launch));
  }

  /** When the lease ends, by this process's `performance.now()`. Running calls die with it. */
  trustUntil(performanceNowMs: number): void {
    if (this.closed) return;
    this.trustedUntil = performanceNowMs;
    // The shared clock is read first, so that a pause between the two can only shorten the lease.
    this.lease.write(machineNowMs() + (performanceNowMs - performance.now()));
  }

  /** Ends every sandbox, also those that are still launching, and removes the folder. */
  close(): Promise<void> {
    this.closed ??= this.shutDown();
    return this.closed;
  }

  private async openSandbox(): Promise<Sandbox> {
    this.assertOpen();
    const name = `${++this.launchCount}`;
    const folder = join(sandboxesFolder(this.folder.path), name);
    const shortFolder = join(sandboxesFolder(this.shortFolder), name);
    const egress = new EgressProxy(this.gate);
    let sandbox: Sandbox;
    try {
      mkdirSync(folder, { recursive: true });
      await egress.listen(egressSocket(shortFolder));
      this.assertOpen();
      const launch = this.enclosure(shortFolder, egressSocket(shortFolder));
      const leaseHasEnded = (): boolean => performance.now() >= this.trustedUntil;
      sandbox = new Sandbox({ folder, launch, egress, leaseHasEnded, log: this.log });
    } catch (error) {
      egress.close();
      await removeSandbox(folder);
      throw error;
    }
    this.sandboxes.add(sandbox);
    void sandbox.ended.then(() => this.sandboxes.delete(sandbox));
    await sandbox.boot();
    return sandbox;
  }

  private assertOpen(): void {
    if (this.closed) throw new Error("The worker is shutting down");
  }

  private async shutDown(): Promise<void> {
    const destroyed = [...this.sandboxes].map((sandbox) => sandbox.destroy());
    await Promise.allSettled([...destroyed, ...this.launches]);
    await this.watchdog.stop();
    this.lease.close();
    await release(this.folder);
  }
}

function release({ path, lock }: ClaimedFolder): Promise<void> {
  return removeWorker(path).finally(() => closeSync(lock));
}
