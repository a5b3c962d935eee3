import { WAKE_CHANNEL, WaitingRoom } from "@onetake/idempotency";
import { Calls } from "./calls.ts";
import type { Address, StoreConfig } from "./config.ts";
import { Files } from "./files.ts";
import { Fleet } from "./fleet.ts";
import type { Health } from "./health.ts";
import { Jobs } from "./jobs.ts";
import { Placements } from "./placements.ts";
import { Questions } from "./questions.ts";
import { type News, splitLine } from "./records.ts";
import { Runs } from "./runs.ts";
import { Sessions } from "./sessions.ts";
import { Shared } from "./shared.ts";
import { Sweeper } from "./sweeper.ts";

/** All that a node does in Redis. */
export class Store {
  readonly calls: Calls;
  readonly runs: Runs;
  readonly sessions: Sessions;
  readonly placements: Placements;
  readonly files: Files;
  readonly fleet: Fleet;
  readonly jobs: Jobs;
  readonly questions: Questions;
  readonly sweeper: Sweeper;
  readonly health: Health;
  private readonly shared: Shared;

  /** A command fails with `StoreUnavailable` once Redis has been out of reach for `patienceMs`. */
  constructor(config: StoreConfig, patienceMs: number) {
    const shared = new Shared(config, patienceMs);
    this.shared = shared;
    this.calls = new Calls(shared);
    this.runs = new Runs(shared);
    this.sessions = new Sessions(shared);
    this.placements = new Placements(shared);
    this.files = new Files(shared);
    this.fleet = new Fleet(shared);
    this.jobs = new Jobs(shared);
    this.questions = new Questions(shared);
    this.sweeper = new Sweeper(shared, this.jobs, this.runs);
    this.health = shared.health;
  }

  /** Waits for a suitable Redis, and begins to sweep. */
  async open(): Promise<void> {
    await this.health.verify((err) => this.shared.config.log.warn({ err }, "Waiting for Redis"));
    this.sweeper.start();
  }

  /** `onNews` hears of every call that ends, anywhere in the fleet. */
  async openWaitingRoom(onNews: (news: News) => void): Promise<WaitingRoom<News>> {
    const room = new WaitingRoom<News>({
      refresh: (waiters) => this.calls.refreshWaiters(waiters),
      patienceMs: this.shared.config.leaseMs,
      parseNews: (message) => {
        const [head, answer] = splitLine(message);
        return Object.assign(JSON.parse(head), { answer });
      },
      onNews,
    });
    await this.shared.subscriber.subscribe(this.shared.main.prefix + WAKE_CHANNEL, {
      onMessage: (message) => room.hear(message),
      onListening: () => room.refreshSoon(),
    });
    return room;
  }

  /** Where Redis, its replicas and its Sentinels are, so that user code can be kept away from them. */
  addresses(): Address[] {
    return this.shared.topology.addresses;
  }

  close(): void {
    this.sweeper.stop();
    this.jobs.close();
    this.shared.close();
  }
}
