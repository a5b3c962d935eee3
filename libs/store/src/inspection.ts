import type { RedisTarget } from "./config.ts";
import { parseInfo, type RedisInfo } from "./health.ts";
import { createClient } from "./redis-client.ts";

/** One look at a server. Throws, with the cause, if it cannot be reached. */
export async function inspectRedis(target: RedisTarget): Promise<RedisInfo> {
  const redis = createClient(target, {
    retryStrategy: null,
    sentinelRetryStrategy: () => null,
    socketTimeout: 3000,
  });
  let cause: Error | undefined;
  redis.on("error", (error) => {
    cause ??= error;
  });
  try {
    return parseInfo(await redis.info());
  } catch (error) {
    throw cause ?? error;
  } finally {
    redis.disconnect();
  }
}
