import type { StoreConfig } from "@onetake/store";
import type { Logger } from "pino";
import type { HostConfig } from "./sandbox/index.ts";

export interface WorkerConfig extends StoreConfig, Omit<HostConfig, "ownServices"> {
  log: Logger;
  /** Where `/healthz`, `/readyz` and `/metrics` are served, if anywhere. */
  listen?: { host: string; port: number };
  slots: number;
  warmSandboxes: number;
  /** How long a session must have been idle before work that waits may have its slot. */
  evictAfterMs: number;
  drainMs: number;
  idleExitMs?: number;
  /** Whether a drain counts as each session's own sleep, which no later call is told of. */
  drainsQuietly?: boolean;
}
