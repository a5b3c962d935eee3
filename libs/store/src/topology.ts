import type { Subscriber } from "@onetake/idempotency";
import type { Redis } from "ioredis";
import type { Address } from "./config.ts";
import type { RedisInfo } from "./health.ts";

/** Every Sentinel announces itself here, on the master, each two seconds. */
const SENTINEL_HELLO = "__sentinel__:hello";

/** Where Redis, its replicas and its Sentinels are, or have been. */
export class Topology {
  private readonly redis: Redis;
  private readonly discovered = new Map<string, Address>();

  constructor(redis: Redis, subscriber: Subscriber) {
    this.redis = redis;
    if (!redis.options.sentinels) return;
    void subscriber.subscribe(SENTINEL_HELLO, {
      onMessage: (hello) => this.add(String(hello).split(",")),
    });
  }

  get addresses(): Address[] {
    const { options, stream } = this.redis;
    const configured = options.path ? [] : (options.sentinels ?? [options]);
    const connected = { host: stream?.remoteAddress, port: stream?.remotePort };
    return [...configured, connected, ...this.discovered.values()].flatMap(({ host, port }) =>
      host && port ? [{ host, port }] : [],
    );
  }

  noteReplicas(info: RedisInfo): void {
    for (let index = 0; index < Number(info.connected_slaves); index++)
      this.add(/^ip=(.+?),port=(\d+)/.exec(info[`slave${index}`] ?? "")?.slice(1) ?? []);
  }

  private add([host, port]: string[]): void {
    if (host) this.discovered.set(`${host} ${port}`, { host, port: Number(port) });
  }
}
