import type { Store } from "@onetake/store";
import type { WorkerConfig } from "./config.ts";
import type { Holds } from "./holds.ts";
import type { Lease } from "./lease.ts";
import type { Pool } from "./pool.ts";

/** What all work under one worker id shares. */
export interface ShiftContext {
  workerId: string;
  config: WorkerConfig;
  store: Store;
  pool: Pool;
  holds: Holds;
  lease: Lease;
  /** Nothing new may start. */
  isDraining: boolean;
}
