import type { WorkerInfo } from "@onetake/contract";
import type { Connection } from "./connection.ts";
import heartbeat from "./lua/heartbeat.lua";
import join from "./lua/join.lua";
import readFleet from "./lua/read-fleet.lua";
import retire from "./lua/retire.lua";
import { isoTime, type StopReason } from "./records.ts";
import type { Shared } from "./shared.ts";

export interface WorkerIdentity {
  id: string;
  host: string;
  pid: number;
  slots: number;
}

export interface Pulse {
  worker: string;
  draining: boolean;
  /** The tokens in use, and the latest made. Redis takes back what it has under any other up to that. */
  tokens: number[];
  lastToken: number;
}

export type Orders =
  | {
      outcome: "alive";
      sessions?: { token: number; revision: number }[];
      stops?: { token: number; reason: StopReason }[];
      backlog: number;
    }
  | { outcome: "dead" };

export interface FleetView {
  workers: WorkerInfo[];
  /** Sessions and throwaway calls that wait for a slot. */
  backlog: number;
  slotsInUse: number;
  pendingCalls: number;
}

interface WorkerRecord extends WorkerIdentity {
  draining?: boolean;
  started_at: number;
  last_seen_at: number;
  sessions: number;
  throwaways: number;
  running_calls: number;
}

export class Fleet {
  private readonly shared: Shared;
  private leaseConnection: Connection | undefined;

  constructor(shared: Shared) {
    this.shared = shared;
  }

  async join(worker: WorkerIdentity): Promise<void> {
    await this.shared.main.run(join, {
      worker: { ...worker, lease_ms: this.shared.config.leaseMs },
    });
  }

  async heartbeat({ lastToken, ...pulse }: Pulse): Promise<Orders> {
    const { leaseMs } = this.shared.config;
    // Its own connection, which gives up early: a lease counts from when its renewal was first sent.
    this.leaseConnection ??= this.shared.connect({
      silenceMs: leaseMs / 2,
      patienceMs: leaseMs / 4,
    });
    return (await this.leaseConnection.run<Orders>(heartbeat, { ...pulse, last_token: lastToken }))
      .value;
  }

  async retire(worker: string): Promise<void> {
    await this.shared.main.run(retire, { worker });
  }

  /** Calls back when the next heartbeat would bring news. Returns the function that ends that. */
  async onHasten(worker: string, hasten: () => void): Promise<() => void> {
    const channel = `${this.shared.main.prefix}worker:${worker}:hasten`;
    await this.shared.subscriber.subscribe(channel, { onMessage: hasten, onListening: hasten });
    return () => this.shared.subscriber.unsubscribe(channel);
  }

  async view(): Promise<FleetView> {
    const { value } = await this.shared.main.run<{
      workers?: WorkerRecord[];
      backlog: number;
      pending_calls: number;
    }>(readFleet, {});
    const workers = (value.workers ?? []).sort((a, b) => a.started_at - b.started_at);
    return {
      workers: workers.map(workerInfo),
      backlog: value.backlog,
      slotsInUse: workers.reduce((sum, { sessions, throwaways }) => sum + sessions + throwaways, 0),
      pendingCalls: value.pending_calls,
    };
  }
}

function workerInfo(worker: WorkerRecord): WorkerInfo {
  return {
    worker_id: worker.id,
    host: worker.host,
    pid: worker.pid,
    state: worker.draining ? "draining" : "ready",
    slots: worker.slots,
    sessions: worker.sessions,
    running_calls: worker.running_calls,
    started_at: isoTime(worker.started_at),
    last_seen_at: isoTime(worker.last_seen_at),
  };
}
