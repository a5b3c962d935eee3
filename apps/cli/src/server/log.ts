import { destination, type Logger, pino } from "pino";
import type { Settings } from "./settings.ts";

/** JSON lines, on standard error. */
export function createLog(settings: Settings, defaultLevel: "info" | "warn"): Logger {
  const level =
    settings.choice("LOG_LEVEL", "debug", "info", "warn", "error", "silent") ?? defaultLevel;
  // Only these fields: an error from Redis also carries its command, with the code or cookies in it.
  const err = ({ name, message, stack }: Error): object => ({ name, message, stack });
  return pino({ level, serializers: { err } }, destination({ dest: 2, sync: true }));
}
