import { cutShort, hasSteps, type RefusalCode, type Task } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import { type CompletedStep, composeAnswer, type Ending } from "./answer.ts";
import type { Connection } from "./connection.ts";
import giveBack from "./lua/give-back.lua";
import recordStep from "./lua/record-step.lua";
import releaseUnready from "./lua/release-unready.lua";
import settleIfRunning from "./lua/settle-if-running.lua";
import startIfQueued from "./lua/start-if-queued.lua";
import { type News, type StartedCall, splitLine } from "./records.ts";
import type { Shared } from "./shared.ts";

const INLINE_ANSWER_BYTES = 256 * 1024;

/** Who is to start a call, and for a session's call what that worker knows of the session. */
export interface Ticket {
  worker: string;
  token: number;
  session?: string;
  epoch?: number;
  lane?: string;
  revision?: number;
}

export interface StartRequest extends Ticket {
  call: string;
}

export type Start =
  /** Unless `confirmed`, a failover may forget the start, so the code must not run. */
  | { outcome: "started"; call: StartedCall; task: Buffer; confirmed: boolean }
  /** `next` is the call to try now, or if "stale" once the worker has caught up with the session. */
  | { outcome: "skipped" | "stale" | "held"; next?: string };

/** What becomes of the session with this call. */
export interface Aftermath {
  browser?: "lost" | "closed";
  captureMs?: number;
  /** Starts the lane's next call in the same step, if `isReady` when the command is sent. */
  next?: { ticket: Ticket; isReady(): boolean };
}

export interface Settlement {
  outcome: "settled" | "fenced";
  /** What came of the lane's next call. */
  next?: Start;
}

/** Calls as workers and the sweeper see them. */
export class Runs {
  private readonly shared: Shared;
  private startConnection: Connection | undefined;

  constructor(shared: Shared) {
    this.shared = shared;
  }

  async start(request: StartRequest): Promise<Start> {
    // WAIT holds up its connection.
    this.startConnection ??=
      this.shared.config.redis.replicas > 0 ? this.shared.connect() : this.shared.main;
    // Giving up uses up the call's key, and after a failover the replicas take a moment to follow.
    const patience = new Deadline(this.shared.config.leaseMs, "Confirming a start");
    for (;;) {
      const { value, payloads, confirmed } = await this.startConnection.runConfirmed<Start>(
        startIfQueued,
        request,
      );
      if (value.outcome !== "started" || confirmed || patience.expired)
        return startOf(value, payloads, confirmed);
    }
  }

  /** Says whether the step was stored. If not, the call is no longer this worker's. */
  async recordStep(
    call: StartedCall,
    index: number,
    { data, ...result }: CompletedStep,
  ): Promise<boolean> {
    const head = `${JSON.stringify(result)}\n`;
    const entry = data ? Buffer.concat([Buffer.from(head), data]) : head;
    const input = { call: call.id, worker: call.worker, token: call.token, index };
    const connection = this.shared.connectionFor(entry.length);
    return (
      (await connection.run<{ outcome: string }>(recordStep, input, [entry])).value.outcome ===
      "stored"
    );
  }

  settle(call: StartedCall, ending: Ending, aftermath: Aftermath = {}): Promise<Settlement> {
    return this.store(call, ending, aftermath);
  }

  /** Answers for a worker that cannot, with the steps that it had stored. */
  async settleAsLost(call: StartedCall, now: number): Promise<void> {
    const ending: Ending = {
      failure: cutShort(
        "worker_lost",
        "The worker was lost while the call ran. It will not be run again.",
      ),
      durationMs: now - call.started_at,
      kept: { durability: call.session ? "unknown" : undefined },
    };
    if (hasSteps(call.kind)) {
      const { bulk } = this.shared;
      const key = `${bulk.prefix}call:${call.id}`;
      const entries = await bulk.send((redis) => redis.lrangeBuffer(`${key}:progress`, 0, -1));
      // Read second: if it is still there, nobody had settled the call and removed its progress.
      const task = JSON.parse(
        (await bulk.send((redis) => redis.get(`${key}:task`))) ?? "null",
      ) as Task | null;
      if (!task || !("steps" in task)) return;
      ending.steps = { task, completed: entries.map(parseStep) };
    }
    await this.store(call, ending, {}, true);
  }

  /** Offers a throwaway call that was taken to other workers, or with a refusal releases it. */
  async giveBack(request: StartRequest, refusal?: RefusalCode): Promise<void> {
    await this.shared.main.run(giveBack, { ...request, refusal });
  }

  async releaseUnready(request: Omit<StartRequest, "token">): Promise<void> {
    await this.shared.main.run(releaseUnready, request);
  }

  private async store(
    call: StartedCall,
    ending: Ending,
    aftermath: Aftermath,
    lost?: true,
  ): Promise<Settlement> {
    const { main, blobs, config } = this.shared;
    const { body, summary } = composeAnswer(call, ending);
    const { queued_ms, duration_ms, error_code = "success" } = summary;
    const news: News = { kind: call.kind, outcome: error_code, queued_ms, duration_ms };
    const texts = [JSON.stringify(news), JSON.stringify(summary)];
    for (;;) {
      const blob = body.length > INLINE_ANSWER_BYTES ? await blobs.stage([body]) : undefined;
      const input = (): object => ({
        call: call.id,
        worker: call.worker,
        token: call.token,
        lost,
        blob,
        browser: aftermath.browser,
        capture_ms: aftermath.captureMs,
        next: aftermath.next?.ticket,
        // A start that replicas must confirm goes by itself.
        start_next: config.redis.replicas === 0 && aftermath.next?.isReady(),
      });
      const { value, payloads } = await main.run<Settlement | { outcome: "not_staged" }>(
        settleIfRunning,
        input,
        blob ? texts : [...texts, body],
      );
      if (blob && value.outcome !== "settled") blobs.discard(blob);
      if (value.outcome !== "not_staged")
        return { outcome: value.outcome, next: value.next && startOf(value.next, payloads, true) };
    }
  }
}

function startOf(start: Start, [record, task]: Buffer[], confirmed: boolean): Start {
  return start.outcome === "started"
    ? { outcome: "started", call: JSON.parse(String(record)), task: task as Buffer, confirmed }
    : start;
}

function parseStep(entry: Buffer): CompletedStep {
  const [result, data] = splitLine(entry);
  return { ...JSON.parse(result), data };
}
