import { findProgram, howToGet } from "@onetake/process";
import { parseEgressRule, type WorkerConfig } from "@onetake/worker";
import { BadSetting, type Settings } from "./settings.ts";

export function workerConfig(
  settings: Settings,
  defaultEgress: string[] = [],
): Omit<WorkerConfig, "redis" | "log"> {
  const egressAllow = settings.list("EGRESS_ALLOW") ?? defaultEgress;
  try {
    egressAllow.forEach(parseEgressRule);
  } catch (error) {
    throw new BadSetting("EGRESS_ALLOW", `is not valid: ${(error as Error).message}`);
  }
  const config = {
    ...settings.store(),
    egressAllow,
    dataDir: settings.dataDir(),
    sandbox: settings.choice("SANDBOX", "on", "off") !== "off",
    ffmpeg: findProgram("ffmpeg"),
    slots: settings.slots(),
    warmSandboxes: settings.number("WARM_SANDBOXES", 0, 100) as number,
    evictAfterMs: settings.secondsAsMs("EVICT_AFTER_SEC", 1) as number,
    drainMs: settings.drainMs(),
  };
  const chromium = settings.chromium() ?? findProgram("chromium");
  if (!chromium) throw new Error(howToGet("chromium"));
  return { ...config, chromium };
}
