import { Subscriber } from "@onetake/idempotency";
import { Blobs } from "./blobs.ts";
import type { StoreConfig } from "./config.ts";
import { Connection, type ConnectionOptions } from "./connection.ts";
import { Health } from "./health.ts";
import { createClient, failFast } from "./redis-client.ts";
import { Topology } from "./topology.ts";

const SILENCE_MS = 4000;
const BULK_SILENCE_MS = 30_000;
const MAX_GROUP = 64;
const BULK_BYTES = 64 * 1024;

/** The connections of one node, which all parts of the store share. */
export class Shared {
  readonly config: StoreConfig;
  readonly main: Connection;
  /** For large payloads and long reads, so that small commands never queue behind them. */
  readonly bulk: Connection;
  readonly blobs: Blobs;
  readonly health: Health;
  readonly topology: Topology;
  readonly subscriber: Subscriber;
  private readonly patienceMs: number;
  private readonly connections: Connection[] = [];

  constructor(config: StoreConfig, patienceMs: number) {
    this.config = config;
    this.patienceMs = patienceMs;
    this.main = this.connect();
    this.bulk = this.connect({ silenceMs: BULK_SILENCE_MS, maxGroup: 1 });
    this.blobs = new Blobs(this.bulk);
    this.subscriber = new Subscriber(
      createClient(config.redis, { ...failFast(SILENCE_MS), autoResubscribe: false }),
    );
    this.topology = new Topology(this.main.redis, this.subscriber);
    this.health = new Health(this.main, this.topology, config.log);
  }

  connect(options?: Partial<ConnectionOptions>): Connection {
    const connection = new Connection(this.config, {
      patienceMs: this.patienceMs,
      silenceMs: SILENCE_MS,
      maxGroup: MAX_GROUP,
      ...options,
    });
    this.connections.push(connection);
    return connection;
  }

  connectionFor(payloadBytes: number): Connection {
    return payloadBytes > BULK_BYTES ? this.bulk : this.main;
  }

  /** For `runConfirmed`, whose WAIT holds up the connection. */
  connectionToConfirm(payloadBytes = 0): Connection {
    return this.config.redis.replicas > 0 ? this.bulk : this.connectionFor(payloadBytes);
  }

  close(): void {
    this.health.close();
    this.subscriber.close();
    for (const connection of this.connections) connection.close();
  }
}
