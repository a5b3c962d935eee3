import { DEFAULT_EXECUTOR } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import type { WorkerConfig } from "./config.ts";
import type { Sandbox, SandboxHost } from "./sandbox/index.ts";

/** A launch takes a core for a second, which the call that just took a sandbox needs more. */
const REFILL_DELAY_MS = 500;
const RETRY_DELAY_MS = 5000;
const SPARE_MS = 60_000;
const PREPARE_MS = 30_000;

/** A sandbox that ran a tenant's throwaway call, and may run that tenant's next. */
interface Spare {
  tenant: string;
  sandbox: Sandbox;
  isClean: Promise<boolean>;
  expiry: NodeJS.Timeout;
}

/** Waits, within a bound, until a call could begin on the lane. */
export async function prepareLane(
  sandbox: Sandbox,
  lane: string,
  throwaway: boolean,
): Promise<void> {
  await new Deadline(PREPARE_MS, "Starting an executor").race(
    sandbox.channel.request("prepare", { lane, throwaway }),
  );
}

/** Keeps sandboxes ready, so that no call waits for a browser to start. None serves two tenants. */
export class Pool {
  private readonly host: SandboxHost;
  private readonly config: WorkerConfig;
  private readonly unused: Promise<Sandbox>[] = [];
  private readonly spares = new Set<Spare>();
  private refillTimer: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(host: SandboxHost, config: WorkerConfig) {
    this.host = host;
    this.config = config;
  }

  /** Resolves once a first sandbox is up, which proves that one can be. */
  async warmUp(): Promise<void> {
    if (this.config.warmSandboxes > 0) await this.addUnused();
  }

  /** A sandbox in which nothing has run. */
  takeUnused(): Promise<Sandbox> {
    const warm = this.unused.shift();
    const taken = warm?.catch(() => this.host.launch()) ?? this.host.launch();
    const refill = (): void => this.refillAfter(REFILL_DELAY_MS);
    taken.then(refill, refill);
    return taken;
  }

  /** A sandbox with a clean context open. */
  async takeForThrowaway(tenant: string): Promise<Sandbox> {
    for (const spare of this.spares) {
      if (spare.tenant !== tenant) continue;
      this.withdraw(spare);
      if (await spare.isClean) return spare.sandbox;
    }
    const sandbox = await this.takeUnused();
    if (await this.clean(sandbox)) return sandbox;
    throw new Error("A new sandbox could not open a context");
  }

  /** It is cleaned now, off the path of the call that takes it next. */
  keepAsSpare(tenant: string, sandbox: Sandbox): void {
    const spare: Spare = {
      tenant,
      sandbox,
      isClean: this.clean(sandbox),
      expiry: setTimeout(() => this.discard(spare), SPARE_MS).unref(),
    };
    this.spares.add(spare);
    void spare.isClean.then((isClean) => isClean || this.withdraw(spare));
  }

  /** Spares take memory as slots do, so they give way to what holds one. */
  limitSpares(count: number): void {
    for (const spare of this.spares) if (this.spares.size > count) this.discard(spare);
  }

  /** Starts no more. The host ends those that exist. */
  close(): void {
    this.isClosed = true;
    clearTimeout(this.refillTimer);
  }

  private async clean(sandbox: Sandbox): Promise<boolean> {
    try {
      await prepareLane(sandbox, DEFAULT_EXECUTOR, true);
      return true;
    } catch {
      await sandbox.destroy();
      return false;
    }
  }

  private withdraw(spare: Spare): void {
    clearTimeout(spare.expiry);
    this.spares.delete(spare);
  }

  private discard(spare: Spare): void {
    this.withdraw(spare);
    void spare.sandbox.destroy();
  }

  private refillAfter(delayMs: number): void {
    clearTimeout(this.refillTimer);
    if (this.isClosed) return;
    this.refillTimer = setTimeout(() => {
      if (this.unused.length >= this.config.warmSandboxes) return;
      this.addUnused().catch((err) => {
        if (!this.isClosed) this.config.log.error({ err }, "A sandbox could not be started");
      });
    }, delayMs);
  }

  private async addUnused(): Promise<void> {
    const launch = this.host.launch();
    this.unused.push(launch);
    const forget = (): void => {
      const index = this.unused.indexOf(launch);
      if (index === -1) return;
      this.unused.splice(index, 1);
      this.refillAfter(RETRY_DELAY_MS);
    };
    launch.then(({ ended }) => ended).then(forget, forget);
    await launch;
    this.refillAfter(REFILL_DELAY_MS);
  }
}
