import { Redis, type RedisOptions } from "ioredis";
import type { RedisTarget } from "./config.ts";

const MAX_RECONNECT_DELAY_MS = 500;

function addressOptions({ url, socketPath, sentinel }: RedisTarget): RedisOptions {
  if (socketPath) return { path: socketPath };
  const { protocol, hostname, port, username, password, pathname } = new URL(
    url ?? "redis://localhost",
  );
  const tls = protocol === "rediss:" ? {} : undefined;
  return {
    host: hostname.replace(/^\[|\]$/g, ""),
    port: Number(port || 6379),
    username: decodeURIComponent(username) || undefined,
    password: decodeURIComponent(password) || undefined,
    db: Number(pathname.slice(1)),
    tls,
    ...(sentinel && {
      sentinels: sentinel.addresses,
      name: sentinel.masterName,
      sentinelPassword: sentinel.password,
      sentinelTLS: tls,
      enableTLSForSentinelMode: tls !== undefined,
      sentinelCommandTimeout: 2000,
      failoverDetector: true,
    }),
  };
}

/** A client that reconnects for ever. */
export function createClient(target: RedisTarget, options: RedisOptions): Redis {
  const client = new Redis({
    ...addressOptions(target),
    protocol: 2,
    connectTimeout: 2000,
    disconnectTimeout: 100,
    maxLoadingRetryTime: MAX_RECONNECT_DELAY_MS,
    retryStrategy: (attempts: number) => Math.min(attempts * 50, MAX_RECONNECT_DELAY_MS),
    // After a failover the old master answers, as a replica.
    reconnectOnError: (error: Error) => error.message.startsWith("READONLY"),
    ...options,
  });
  // Its users learn of trouble from their commands.
  return client.on("error", () => {});
}

/** Commands fail with their connection instead of being held or sent again behind our back. */
export function failFast(silenceMs: number): RedisOptions {
  return { enableOfflineQueue: false, maxRetriesPerRequest: 0, socketTimeout: silenceMs };
}
