import { Loop } from "@onetake/deadline";
import type { Log } from "./config.ts";
import type { Connection } from "./connection.ts";
import type { Topology } from "./topology.ts";

const CHECK_MS = 1000;
/** The rest of Redis's memory is left to the calls that are already admitted. */
const MEMORY_WATERMARK = 0.9;
const OLDEST_MAJOR_VERSION = 7;

export type RedisInfo = Record<string, string | undefined>;

/** A Redis on which the promise could not be kept. The message is one line, with the fix. */
export class UnsuitableRedis extends Error {
  override name = "UnsuitableRedis";
}

export function parseInfo(text: string): RedisInfo {
  return Object.fromEntries(text.split("\r\n").map((line) => line.split(/:(.*)/, 2)));
}

export function whyTooOld({ redis_version: version = "0" }: RedisInfo): string | undefined {
  if (Number.parseInt(version, 10) >= OLDEST_MAJOR_VERSION) return undefined;
  return `Redis ${version} is too old: use ${OLDEST_MAJOR_VERSION}.0 or later, or Valkey.`;
}

export function whyItMayEvict({ maxmemory_policy: policy }: RedisInfo): string | undefined {
  if (policy === "noeviction") return undefined;
  return `Redis may evict keys (${policy}), and a lost key lets a call run twice: set maxmemory-policy to noeviction.`;
}

/** What `INFO` says of the server. Managed servers forbid `CONFIG`. */
export class Health {
  isMemoryFull = false;
  private wasVerified = false;
  private mayEvict = false;
  private readonly topology: Topology;
  private readonly log: Log;
  private readonly connection: Connection;
  private readonly loop: Loop;

  constructor(connection: Connection, topology: Topology, log: Log) {
    this.topology = topology;
    this.log = log;
    this.connection = connection;
    this.loop = new Loop(
      CHECK_MS,
      async () => void (await this.read("memory", "replication")),
      () => {},
    );
  }

  /** A server can be reconfigured, or replaced by a failover, so this may turn false again. */
  get isVerified(): boolean {
    return this.wasVerified && !this.mayEvict;
  }

  get isReady(): boolean {
    return this.isVerified && this.connection.isReady;
  }

  /** Waits for Redis, however long that takes, and refuses one that is unsuitable. */
  async verify(onWaiting: (reason: Error) => void): Promise<void> {
    const { redis } = this.connection;
    if (!this.connection.isReady) {
      redis.once("error", onWaiting);
      await new Promise<void>((resolve, reject) => {
        redis.once("ready", resolve).on("error", ({ message }: Error) => {
          if (/^(WRONGPASS|NOAUTH)/.test(message))
            reject(new UnsuitableRedis(`Redis refused the login: ${message}`));
        });
      });
      redis.off("error", onWaiting);
    }
    const info = await this.read("default");
    const fault = whyTooOld(info) ?? whyItMayEvict(info);
    if (fault) throw new UnsuitableRedis(fault);
    this.wasVerified = true;
  }

  close(): void {
    void this.loop.stop();
  }

  private async read(...sections: string[]): Promise<RedisInfo> {
    const info = parseInfo(await this.connection.send((redis) => redis.info(...sections)));
    this.topology.noteReplicas(info);
    const maxBytes = Number(info.maxmemory);
    this.isMemoryFull = maxBytes > 0 && Number(info.used_memory) > maxBytes * MEMORY_WATERMARK;
    const eviction = whyItMayEvict(info);
    if (eviction && this.isVerified) this.log.error({}, eviction);
    this.mayEvict = eviction !== undefined;
    return info;
  }
}
