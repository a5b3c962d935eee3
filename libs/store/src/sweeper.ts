import { Loop } from "@onetake/deadline";
import { StoreUnavailable } from "./connection.ts";
import type { Jobs } from "./jobs.ts";
import sweep from "./lua/sweep.lua";
import type { Job, StartedCall } from "./records.ts";
import type { Runs } from "./runs.ts";
import type { Shared } from "./shared.ts";

const SWEEP_MS = 250;
const DEADLINES_PER_PASS = 100;

interface Swept {
  now: number;
  more: boolean;
  backlog: number;
  jobs?: Job[];
  lost?: StartedCall[];
  queues?: { worker: string; deadline: string }[];
}

/** Acts on whatever is due, for the whole fleet. Every node runs one; none of them leads. */
export class Sweeper {
  private readonly shared: Shared;
  private readonly jobs: Jobs;
  private readonly runs: Runs;
  private loop: Loop | undefined;
  private done: string[] = [];

  constructor(shared: Shared, jobs: Jobs, runs: Runs) {
    this.shared = shared;
    this.jobs = jobs;
    this.runs = runs;
  }

  start(): void {
    const pass = async (): Promise<void> => {
      if (await this.runOnce()) this.loop?.hasten();
    };
    this.loop = new Loop(SWEEP_MS, pass, (err) => {
      const isConnected = this.shared.main.isReady && this.jobs.isReady;
      if (isConnected && !(err instanceof StoreUnavailable))
        this.shared.config.log.warn({ err }, "A sweep failed");
    });
  }

  /** Says whether more is due. */
  async runOnce(): Promise<boolean> {
    const input = { count: DEADLINES_PER_PASS, done: this.done.splice(0) };
    const { value: swept } = await this.shared.main.run<Swept>(sweep, input);
    for (const job of swept.jobs ?? []) this.jobs.enqueue(job);
    for (const call of swept.lost ?? []) await this.runs.settleAsLost(call, swept.now);
    for (const { worker, deadline } of swept.queues ?? []) {
      await this.jobs.removeQueue(worker);
      this.done.push(deadline);
    }
    await this.jobs.matchBacklog(swept.backlog);
    return swept.more;
  }

  stop(): void {
    void this.loop?.stop();
  }
}
