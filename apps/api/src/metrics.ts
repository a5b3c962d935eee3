import type { FleetView, News } from "@onetake/store";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";

const SECONDS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 3600];

const FLEET_GAUGES: Record<string, [help: string, read: (fleet: FleetView) => number]> = {
  onetake_slots_wanted: [
    "Slots in use, and those that queued work needs",
    (fleet) => fleet.slotsInUse + fleet.backlog,
  ],
  onetake_slots: [
    "Slots of the workers that take work",
    (fleet) => sum(fleet, (w) => (w.state === "ready" ? w.slots : 0)),
  ],
  onetake_workers: ["Workers with a lease", (fleet) => fleet.workers.length],
  onetake_running_calls: ["Calls that are running", (fleet) => sum(fleet, (w) => w.running_calls)],
  onetake_queue_depth: [
    "Calls that are admitted and have not started",
    (fleet) => fleet.pendingCalls - sum(fleet, (w) => w.running_calls),
  ],
};

function sum(fleet: FleetView, count: (worker: FleetView["workers"][number]) => number): number {
  return fleet.workers.reduce((total, worker) => total + count(worker), 0);
}

/** Every replica hears of every call, so all but the replays speak of the whole fleet. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly registers = [this.registry];
  private readonly gauges = Object.entries(FLEET_GAUGES).map(([name, [help, read]]) => ({
    gauge: new Gauge({ name, help, registers: this.registers }),
    read,
  }));
  private readonly calls = new Counter({
    name: "onetake_calls_total",
    help: "Calls that ended, by outcome: success, an error code, or released",
    labelNames: ["kind", "outcome"],
    registers: this.registers,
  });
  private readonly waits = this.histogram(
    "onetake_queue_wait_seconds",
    "Time that a call was queued for before its start",
  );
  private readonly durations = this.histogram(
    "onetake_call_duration_seconds",
    "Time from a call's start to its end",
  );
  private readonly replays = new Counter({
    name: "onetake_replays_total",
    help: "Requests to this replica that were given an earlier request's call",
    registers: this.registers,
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
  }

  get contentType(): string {
    return this.registry.contentType;
  }

  observe({ kind, outcome = "released", queued_ms, duration_ms }: News): void {
    this.calls.inc({ kind, outcome });
    if (queued_ms !== undefined) this.waits.observe(queued_ms / 1000);
    if (duration_ms !== undefined) this.durations.observe(duration_ms / 1000);
  }

  countReplay(): void {
    this.replays.inc();
  }

  render(fleet: FleetView): Promise<string> {
    for (const { gauge, read } of this.gauges) gauge.set(read(fleet));
    return this.registry.metrics();
  }

  private histogram(name: string, help: string): Histogram {
    return new Histogram({ name, help, buckets: SECONDS, registers: this.registers });
  }
}
