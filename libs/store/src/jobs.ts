import { sleep } from "@onetake/deadline";
import { Queue, Worker, type WorkerOptions } from "bullmq";
import type { Redis } from "ioredis";
import type { Job } from "./records.ts";
import { createClient, failFast } from "./redis-client.ts";
import type { Shared } from "./shared.ts";

const SHARED_QUEUE = "shared";
const MAX_OPEN_QUEUES = 1000;
const MAX_TOP_UP = 100;
const SILENCE_MS = 10_000;
/** An owner has nearly always heard of a call before its job comes, so such jobs can wait for company. */
const GROUPING_MS = 100;

// A job carries no promise: the start script does. So one that is done, failed or stalled just goes.
const JOB_OPTIONS = { removeOnComplete: true, removeOnFail: true };
const WORKER_OPTIONS: Partial<WorkerOptions> = {
  runRetryDelay: 250,
  // A frozen worker can swallow the signal for a job. The others then find it by looking.
  drainDelay: 1,
  skipVersionCheck: true,
};

interface Outbox {
  queue: Queue<Job[]>;
  waiting: Job[];
  isSending: boolean;
}

export interface Consumer {
  stop(): void;
}

/**
 * The BullMQ queues: one for each worker, for the calls of its sessions, and a shared one, on which
 * each job wakes one worker with a free slot. A job that comes early, late, twice or never is harmless.
 */
export class Jobs {
  private readonly shared: Shared;
  private readonly prefix: string;
  private readonly redis: Redis;
  private readonly outboxes = new Map<string, Outbox>();
  private surplusSeen = false;
  private isClosed = false;

  constructor(shared: Shared) {
    this.shared = shared;
    this.prefix = `${shared.main.prefix}jobs`;
    this.redis = createClient(shared.config.redis, failFast(SILENCE_MS));
  }

  /** The client's own status lags behind its closing. */
  get isReady(): boolean {
    return !this.isClosed && this.redis.status === "ready";
  }

  enqueue(job: Job): void {
    const outbox = this.outbox(job.worker ?? SHARED_QUEUE);
    outbox.waiting.push({ call: job.call, session: job.session, lane: job.lane });
    if (!outbox.isSending) void this.send(outbox);
  }

  /** Also hears the offer that a claim publishes when its call can start at once. */
  async consumeOwn(worker: string, onJob: (job: Job) => void): Promise<Consumer> {
    const { main, subscriber } = this.shared;
    const offers = `${main.prefix}worker:${worker}:offers`;
    await subscriber.subscribe(offers, { onMessage: (job) => onJob(JSON.parse(String(job))) });
    const queue = this.consume(worker, async (jobs) => jobs.forEach(onJob));
    return {
      stop: () => {
        subscriber.unsubscribe(offers);
        queue.stop();
      },
    };
  }

  /** The next job is not drawn until `onJob` has ended. */
  consumeShared(onJob: () => Promise<void>): Consumer {
    return this.consume(SHARED_QUEUE, onJob);
  }

  /** Makes up for shared jobs that were lost, and clears those whose work is gone. */
  async matchBacklog(backlog: number): Promise<void> {
    const { queue } = this.outbox(SHARED_QUEUE);
    const waiting = await queue.getWaitingCount();
    const missing = Math.min(backlog, MAX_TOP_UP) - waiting;
    if (missing > 0)
      await queue.addBulk(Array.from({ length: missing }, () => ({ name: "turn", data: [] })));
    const isSurplus = backlog === 0 && waiting > 0;
    if (isSurplus && this.surplusSeen) await queue.drain();
    this.surplusSeen = isSurplus;
  }

  /** Nothing else would: BullMQ's keys have no TTL. */
  async removeQueue(worker: string): Promise<void> {
    await this.outbox(worker).queue.obliterate({ force: true });
    this.forget(worker);
  }

  close(): void {
    this.isClosed = true;
    for (const name of this.outboxes.keys()) this.forget(name);
    this.redis.disconnect();
  }

  private async send(outbox: Outbox): Promise<void> {
    outbox.isSending = true;
    while (outbox.waiting.length > 0) {
      const { queue } = outbox;
      if (queue.name !== SHARED_QUEUE) await sleep(GROUPING_MS);
      const jobs = outbox.waiting.splice(0);
      const added =
        queue.name === SHARED_QUEUE
          ? queue.addBulk(jobs.map((job) => ({ name: "turn", data: [job] })))
          : queue.add("calls", jobs);
      // The sweeper enqueues anew for a call that nobody takes.
      await added.catch((err) => {
        if (!this.isClosed) this.shared.config.log.warn({ err }, "A job could not be enqueued");
      });
    }
    outbox.isSending = false;
  }

  private outbox(name: string): Outbox {
    let outbox = this.outboxes.get(name);
    if (!outbox) {
      const [oldest] = this.outboxes.keys();
      if (oldest && this.outboxes.size >= MAX_OPEN_QUEUES) this.forget(oldest);
      const queue = new Queue<Job[]>(name, {
        connection: this.redis,
        prefix: this.prefix,
        defaultJobOptions: JOB_OPTIONS,
        streams: { events: { maxLen: 100 } },
        skipVersionCheck: true,
        skipWaitingForReady: true,
      });
      outbox = { queue: queue.on("error", () => {}), waiting: [], isSending: false };
      this.outboxes.set(name, outbox);
    }
    return outbox;
  }

  private forget(name: string): void {
    this.outboxes
      .get(name)
      ?.queue.close()
      .catch(() => {});
    this.outboxes.delete(name);
  }

  private consume(name: string, process: (jobs: Job[]) => Promise<void>): Consumer {
    const { redis, log } = this.shared.config;
    const connection = createClient(redis, {
      maxRetriesPerRequest: null,
      socketTimeout: SILENCE_MS,
    });
    const worker = new Worker<Job[]>(
      name,
      // BullMQ reads some errors as commands, so none may reach it.
      ({ data }) => process(data).catch((err) => log.error({ err }, "A job failed")),
      { ...WORKER_OPTIONS, connection, prefix: this.prefix },
    );
    worker.on("error", () => {});
    return {
      // Not awaited: closing hangs for as long as Redis is down.
      stop: () => {
        worker.close(true).catch(() => {});
        connection.disconnect();
      },
    };
  }
}
