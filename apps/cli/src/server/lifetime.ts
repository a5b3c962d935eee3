import { deferred } from "@onetake/deadline";
import type { RedisTarget } from "@onetake/store";
import type { Logger } from "pino";
import { BadSetting, type Settings } from "./settings.ts";

export function requiredRedis(settings: Settings): RedisTarget {
  const redis = settings.redis();
  if (!redis) throw new BadSetting("REDIS_URL", "is required");
  return redis;
}

/**
 * Resolves at SIGTERM or Ctrl-C. A repeated signal changes nothing, since npm and terminals both
 * send one. From here on a fault of our own is logged and ends no process: leases and heartbeats put
 * right whatever it left half done.
 */
export function untilSignalled(log: Logger): Promise<void> {
  const signalled = deferred();
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"])
    process.on(signal, () => signalled.resolve());
  process.on("uncaughtException", (err) => log.error({ err }, "An exception was not handled"));
  return signalled.promise;
}
