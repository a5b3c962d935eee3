import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { deferred } from "@onetake/deadline";
import { Store } from "@onetake/store";
import type { WorkerConfig } from "./config.ts";
import { Pool } from "./pool.ts";
import { serveProbes } from "./probes.ts";
import { SandboxHost } from "./sandbox/index.ts";
import { Shift } from "./shift.ts";

export type { WorkerConfig } from "./config.ts";
export { PRIVATE_RANGES, parseEgressRule, whySandboxCannotRun } from "./sandbox/index.ts";

const IDLE_CHECK_MS = 250;

export interface WorkerNode {
  /** Of its probes. */
  port?: number;
  /** Resolves once it takes work. Rejects if Redis is unsuitable or no browser starts. */
  ready: Promise<void>;
  /** Resolves once it has had nothing to do for `idleExitMs`. */
  idle: Promise<void>;
  drain(): Promise<void>;
}

export async function startWorker(config: WorkerConfig): Promise<WorkerNode> {
  // A worker never gives up on Redis: an answer that is ready is stored late rather than not at all.
  const store = new Store(config, Number.POSITIVE_INFINITY);
  const host = await SandboxHost.start({ ...config, ownServices: () => store.addresses() }).catch(
    (error) => {
      store.close();
      throw error;
    },
  );
  const pool = new Pool(host, config);
  const idle = deferred();
  let shift: Shift | undefined;
  let probes: Server | undefined;
  let drained: Promise<void> | undefined;

  const idleCheck = setInterval(() => {
    if (shift?.lease.isTrusted && shift.idleMs >= (config.idleExitMs ?? Number.POSITIVE_INFINITY))
      idle.resolve();
  }, IDLE_CHECK_MS);

  async function beginShift(): Promise<void> {
    if (drained) return;
    const begun = new Shift(config, store, host, pool);
    shift = begun;
    begun.declaredDead
      .then(async () => {
        if (drained) return;
        config.log.warn(
          { worker: begun.workerId },
          "This worker was given up for dead, and joins again under a new id",
        );
        await begun.end(0);
        await beginShift();
      })
      .catch((err) => config.log.error({ err }, "The worker could not join again"));
    await begun.begin();
  }

  async function shutDown(): Promise<void> {
    clearInterval(idleCheck);
    pool.close();
    await shift?.end(config.drainMs);
    await host.close();
    store.close();
    probes?.close().closeAllConnections();
  }
  const drain = (): Promise<void> => (drained ??= shutDown());

  try {
    probes =
      config.listen &&
      (await serveProbes(config.listen, () => ({
        isReady: !drained && store.health.isReady && shift?.lease.isTrusted === true,
        slots: config.slots,
        slotsInUse: shift?.occupants.size ?? 0,
        sessions: shift?.sessions.size ?? 0,
      })));
  } catch (error) {
    await drain();
    throw error;
  }
  const ready = Promise.all([store.open(), pool.warmUp()]).then(beginShift);
  return {
    port: (probes?.address() as AddressInfo | undefined)?.port,
    ready,
    idle: idle.promise,
    drain,
  };
}
