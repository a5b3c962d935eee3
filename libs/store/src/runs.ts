import { cutShort, type RefusalCode, type Task } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import { type CompletedStep, composeAnswer, type Ending } from "./answer.ts";
import type { Connection } from "./connection.ts";
import giveBack from "./lua/give-back.lua";
import recordStep from "./lua/record-step.lua";
import releaseUnready from "./lua/release-unready.lua";
import settleIfRunning from "./lua/settle-if-running.lua";
import startIfQueued from "./lua/start-if-queued.lua";
import type { News, StartedCall } from "./records.ts";
import type { Shared } from "./shared.ts";

const INLINE_ANSWER_BYTES = 256 * 1024;
const NEWLINE = 0x0a;

/** Where a session's call is to start, and what its worker knows of the session. */
export interface LanePosition {
  session: string;
  epoch: number;
  lane: string;
  revision: number;
}

export interface StartRequest extends Partial<LanePosition> {
  call: string;
  worker: string;
  token: number;
}

export type Start =
  /** Unless `confirmed`, a failover may forget the start, so the code must not run. */
  | { outcome: "started"; call: StartedCall; task: Buffer; confirmed: boolean }
  | { outcome: "skipped"; next?: string }
  | { outcome: "stale" | "held" };

/** What becomes of the session with this call. */
export interface Aftermath {
  browser?: "lost" | "closed";
  captureMs?: number;
}

export interface Settlement {
  outcome: "settled" | "fenced";
  next?: string;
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
      if (value.outcome !== "started") return value;
      if (confirmed || patience.expired)
        return { ...value, task: payloads[0] as Buffer, confirmed };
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

  settle(
    call: StartedCall,
    ending: Ending,
    { browser, captureMs }: Aftermath = {},
  ): Promise<Settlement> {
    return this.store(call, ending, { browser, capture_ms: captureMs });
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
    if (call.kind !== "execute" && call.kind !== "repl") {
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
    await this.store(call, ending, { lost: true });
  }

  /** Offers a throwaway call that was taken to other workers, or with a refusal releases it. */
  async giveBack(request: StartRequest, refusal?: RefusalCode): Promise<void> {
    await this.shared.main.run(giveBack, { ...request, refusal });
  }

  /** Returns the call that may start next. */
  async releaseUnready(
    call: string,
    worker: string,
    position: LanePosition,
  ): Promise<string | undefined> {
    return (
      await this.shared.main.run<{ next?: string }>(releaseUnready, { call, worker, ...position })
    ).value.next;
  }

  private async store(call: StartedCall, ending: Ending, extra: object): Promise<Settlement> {
    const { body, summary } = composeAnswer(call, ending);
    const { queued_ms, duration_ms, error_code = "success" } = summary;
    const news: News = { kind: call.kind, outcome: error_code, queued_ms, duration_ms };
    const input = {
      call: call.id,
      worker: call.worker,
      token: call.token,
      news: JSON.stringify(news),
      ...extra,
    };
    for (;;) {
      const blob =
        body.length > INLINE_ANSWER_BYTES ? await this.shared.blobs.stage([body]) : undefined;
      const { value } = await this.shared.main.run<Settlement | { outcome: "not_staged" }>(
        settleIfRunning,
        { ...input, blob },
        blob ? [JSON.stringify(summary)] : [JSON.stringify(summary), body],
      );
      if (blob && value.outcome !== "settled") this.shared.blobs.discard(blob);
      if (value.outcome !== "not_staged") return value;
    }
  }
}

function splitLine(bytes: Buffer): [head: string, rest: Buffer | undefined] {
  const end = bytes.indexOf(NEWLINE);
  return [
    bytes.toString("utf8", 0, end),
    end + 1 < bytes.length ? bytes.subarray(end + 1) : undefined,
  ];
}

function parseStep(entry: Buffer): CompletedStep {
  const [result, data] = splitLine(entry);
  return { ...JSON.parse(result), data };
}

/** Reads a wake-up: what happened, and the answer if it was small enough to come along. */
export function parseNews(message: Buffer): News & { answer?: Buffer } {
  const [news, answer] = splitLine(message);
  return { ...JSON.parse(news), answer };
}
