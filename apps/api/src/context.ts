import type { Limits, TransportLimits } from "@onetake/contract";
import type { Store } from "@onetake/store";
import type { Metrics } from "./metrics.ts";
import type { Waiters } from "./waiters.ts";

/** What routes are given. */
export interface ApiContext {
  store: Store;
  waiters: Waiters;
  metrics: Metrics;
  limits: Limits;
  transport: TransportLimits;
}
