import { startWorker } from "@onetake/worker";
import { requiredRedis, untilSignalled } from "./lifetime.ts";
import { createLog } from "./log.ts";
import type { Settings } from "./settings.ts";
import { workerConfig } from "./worker-config.ts";

export async function serve(settings: Settings): Promise<void> {
  const log = createLog(settings, "info");
  const own = {
    redis: requiredRedis(settings),
    listen: settings.listen(7071),
    idleExitMs: settings.secondsAsMs("IDLE_EXIT_SEC", 1),
  };
  const config = { ...workerConfig(settings), ...own, log };
  const signalled = untilSignalled(log);
  const node = await startWorker(config);
  log.info({ port: node.port, slots: config.slots, sandbox: config.sandbox }, "listening");
  try {
    await Promise.race([signalled, node.ready.then(() => log.info("ready")).then(() => node.idle)]);
    log.info("draining");
  } finally {
    await node.drain();
  }
}
