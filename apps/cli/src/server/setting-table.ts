import {
  DEFAULT_GRACE_MS,
  DEFAULT_LEASE_MS,
  LIMITS,
  type Limits,
  limitSetting,
} from "@onetake/contract";

export type Role = "api" | "worker" | "dev";

export interface Setting {
  about: string;
  default?: string | number;
  /** The one role that has it, beside `dev`, which has all that make sense for it. */
  only?: "api" | "worker";
}

/** `REDIS_URL` is the variable `ONETAKE_REDIS_URL` and the flag `--redis-url`. */
export const SETTINGS = {
  REDIS_URL: { about: "redis:// or rediss:// address; dev starts a Redis of its own without one" },
  REDIS_SENTINELS: { about: "Sentinel addresses, as host:port,host:port" },
  REDIS_MASTER_NAME: { about: "the master's name at the Sentinels", default: "mymaster" },
  REDIS_SENTINEL_PASSWORD: { about: "the Sentinels' own password" },
  REDIS_REPLICAS: { about: "how many replicas must confirm a start", default: 0 },
  REDIS_PREFIX: { about: "the prefix of all keys", default: "onetake" },
  HOST: { about: "the address to listen on", default: "127.0.0.1" },
  PORT: { about: "the port to listen on: 7070, or 7071 for a worker; 0 picks a free one" },
  API_KEYS: { about: "tenant:key,tenant:key; a key has 16 characters or more", only: "api" },
  ADMIN_KEY: { about: "the key for /metrics and /workers", only: "api" },
  GRACE_MS: { about: "how long a keyed call outlives its last caller", default: DEFAULT_GRACE_MS },
  LEASE_MS: { about: "how long a silent worker counts as alive", default: DEFAULT_LEASE_MS },
  DRAIN_SEC: { about: "how long running calls may take after SIGTERM: 300, or 5 under dev" },
  DATA_DIR: { about: "the folder for sandboxes, and for dev's key and Redis", only: "worker" },
  CHROMIUM: { about: "the path of Chromium, best its headless shell", only: "worker" },
  SLOTS: {
    about: "awake sessions and throwaway calls at once; by default from the memory",
    only: "worker",
  },
  WARM_SANDBOXES: { about: "unused sandboxes to keep ready", default: 2, only: "worker" },
  EVICT_AFTER_SEC: {
    about: "idle time after which a session gives its slot to waiting work",
    default: 60,
    only: "worker",
  },
  IDLE_EXIT_SEC: {
    about: "exit after this long with no call and no awake session",
    only: "worker",
  },
  EGRESS_ALLOW: {
    about: "hosts, host:port or CIDR ranges that code may reach beside the internet",
    only: "worker",
  },
  SANDBOX: { about: "on, or off for trusted code where no sandbox can run", only: "worker" },
  LOG_LEVEL: { about: "debug, info, warn, error or silent; info, or warn under dev" },
} satisfies Record<string, Setting>;

export type SettingName = keyof typeof SETTINGS;

export function limitSettingName(limit: keyof Limits): string {
  return limitSetting(limit).slice("ONETAKE_".length);
}

export function settingsOf(role: Role): [name: string, setting: Setting][] {
  const limits = Object.entries(LIMITS).map(([limit, setting]): [string, Setting] => [
    limitSettingName(limit as keyof Limits),
    setting,
  ]);
  const all: [string, Setting][] = [...Object.entries(SETTINGS), ...limits];
  return all.filter(([name, { only = role }]) =>
    role === "dev" ? name !== "IDLE_EXIT_SEC" : only === role,
  );
}
