import { startApi } from "@onetake/api";
import { apiConfig } from "./api-config.ts";
import { requiredRedis, untilSignalled } from "./lifetime.ts";
import { createLog } from "./log.ts";
import { BadSetting, type Settings } from "./settings.ts";

export async function serve(settings: Settings): Promise<void> {
  const log = createLog(settings, "info");
  const config = { ...apiConfig(settings), log };
  if (config.apiKeys.length === 0)
    throw new BadSetting("API_KEYS", "is required, as tenant:key,tenant:key");
  const redis = requiredRedis(settings);
  const signalled = untilSignalled(log);
  const node = await startApi({ ...config, redis });
  log.info({ url: node.url }, "listening");
  try {
    await Promise.race([signalled, node.ready.then(() => log.info("ready")).then(() => signalled)]);
    log.info("draining");
  } finally {
    await node.drain();
  }
}
