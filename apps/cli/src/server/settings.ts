import { accessSync, constants } from "node:fs";
import { totalmem } from "node:os";
import { resolve } from "node:path";
import type { ApiKey } from "@onetake/api";
import { LIMITS, type Limits } from "@onetake/contract";
import type { Address, RedisTarget, StoreConfig } from "@onetake/store";
import { z } from "zod";
import { UsageError } from "../usage-error.ts";
import { defaultDataDir } from "./data-folder.ts";
import {
  address,
  adminKey,
  apiKey,
  listOf,
  prefix,
  redisUrl,
  wholeNumber,
} from "./setting-formats.ts";
import { limitSettingName, SETTINGS, type Setting, type SettingName } from "./setting-table.ts";

/** A browser with a real page in it, and room for it to grow. */
const BYTES_PER_SLOT = 512 * 2 ** 20;
const MAX_DEFAULT_SLOTS = 128;
const MAX_TIMER_SEC = 2_000_000;

/** The message is one line that names the setting, and never its value, which may be a secret. */
export class BadSetting extends UsageError {
  constructor(name: string, problem: string) {
    super(`ONETAKE_${name} ${problem}`);
  }
}

/** Reads and checks settings, which are given by name as text. An empty one counts as unset. */
export class Settings {
  private readonly given: Record<string, string | undefined>;

  constructor(given: Record<string, string | undefined>) {
    this.given = given;
  }

  static fromEnvironment(overrides: Record<string, string | undefined> = {}): Settings {
    const variables = Object.entries(process.env).filter(([name]) => name.startsWith("ONETAKE_"));
    const given = Object.fromEntries(
      variables.map(([name, value]) => [name.slice("ONETAKE_".length), value]),
    );
    return new Settings({ ...given, ...overrides });
  }

  text(name: SettingName): string | undefined {
    return this.read(name, z.string());
  }

  number(name: SettingName, min: number, max?: number): number | undefined {
    return this.read(name, wholeNumber(min, max));
  }

  secondsAsMs(name: SettingName, min: number): number | undefined {
    const seconds = this.number(name, min, MAX_TIMER_SEC);
    return seconds === undefined ? undefined : seconds * 1000;
  }

  choice<const Choice extends string>(name: SettingName, ...choices: Choice[]): Choice | undefined {
    return this.read(name, z.enum(choices, `must be ${choices.join(" or ")}`));
  }

  list(name: SettingName): string[] | undefined {
    return this.read(name, listOf(z.string()));
  }

  listen(defaultPort: number): Address {
    return {
      host: this.text("HOST") as string,
      port: this.number("PORT", 0, 65_535) ?? defaultPort,
    };
  }

  drainMs(defaultSec = 300): number {
    return this.secondsAsMs("DRAIN_SEC", 0) ?? defaultSec * 1000;
  }

  dataDir(): string {
    return resolve(this.text("DATA_DIR") ?? defaultDataDir());
  }

  chromium(): string | undefined {
    const path = this.text("CHROMIUM");
    try {
      if (path) accessSync(path, constants.X_OK);
    } catch {
      throw new BadSetting("CHROMIUM", `must be the path of a program, and ${path} is none`);
    }
    return path && resolve(path);
  }

  slots(): number {
    const memory = Math.min(process.constrainedMemory() || Number.POSITIVE_INFINITY, totalmem());
    return (
      this.number("SLOTS", 1, 10_000) ??
      Math.min(Math.max(Math.floor(memory / BYTES_PER_SLOT) - 1, 1), MAX_DEFAULT_SLOTS)
    );
  }

  apiKeys(): ApiKey[] {
    const keys = this.read("API_KEYS", listOf(apiKey)) ?? [];
    if (
      keys.some(({ key, tenant }) =>
        keys.some((other) => other.key === key && other.tenant !== tenant),
      )
    ) {
      throw new BadSetting("API_KEYS", "gives one key to two tenants");
    }
    return keys;
  }

  adminKey(): string | undefined {
    return this.read("ADMIN_KEY", adminKey);
  }

  /** Undefined if no Redis is named. */
  redis(): RedisTarget | undefined {
    const url = this.read("REDIS_URL", redisUrl);
    const addresses = this.read("REDIS_SENTINELS", listOf(address));
    const replicas = this.number("REDIS_REPLICAS", 0, 100) as number;
    if (!addresses) return url === undefined ? undefined : { url, replicas };
    if (replicas === 0) {
      throw new BadSetting(
        "REDIS_REPLICAS",
        "must be at least 1 with Sentinel, or a failover could run a call twice",
      );
    }
    const masterName = this.text("REDIS_MASTER_NAME") as string;
    return {
      url,
      replicas,
      sentinel: { addresses, masterName, password: this.text("REDIS_SENTINEL_PASSWORD") },
    };
  }

  store(): Omit<StoreConfig, "redis" | "log"> {
    const limits = Object.entries(LIMITS).map(([limit, { default: fallback }]) => [
      limit,
      this.read(limitSettingName(limit as keyof Limits), wholeNumber(1)) ?? fallback,
    ]);
    return {
      prefix: this.read("REDIS_PREFIX", prefix) as string,
      graceMs: this.number("GRACE_MS", 0, 3_600_000) as number,
      leaseMs: this.number("LEASE_MS", 500, 3_600_000) as number,
      limits: Object.fromEntries(limits) as Limits,
    };
  }

  private read<Value>(name: string, schema: z.ZodType<Value>): Value | undefined {
    const text =
      this.given[name] || (SETTINGS as Record<string, Setting>)[name]?.default?.toString();
    if (text === undefined) return undefined;
    const parsed = schema.safeParse(text);
    if (!parsed.success)
      throw new BadSetting(name, parsed.error.issues[0]?.message ?? "is not valid");
    return parsed.data;
  }
}
