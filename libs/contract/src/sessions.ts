import { z } from "zod";
import { DEFAULT_SLEEP_AFTER_SEC } from "./defaults.ts";
import { storageState } from "./storage-state.ts";

const MAX_IDLE_SEC = 365 * 24 * 60 * 60;

function isAccepted(construct: () => unknown): boolean {
  try {
    construct();
    return true;
  } catch {
    return false;
  }
}

const pixels = z.int().min(1).max(8192);

export const viewport = z.strictObject({ width: pixels, height: pixels });

const upstreamProxy = z.strictObject({
  server: z
    .string()
    .max(2048)
    // Playwright's short form, `host:port`, is an HTTP proxy.
    .overwrite((server) => (server.includes("://") ? server : `http://${server}`))
    .check(
      z.url({
        protocol: /^(https?|socks5)$/,
        error: "must be an http://, https:// or socks5:// URL",
      }),
    )
    .refine(
      (server) => !server.includes("@"),
      "must not hold credentials: use username and password",
    ),
  username: z.string().max(1024).optional(),
  password: z.string().max(1024).optional(),
});

/** How a browser is set up, for a session or for one throwaway call. */
export const browserOptions = z.strictObject({
  viewport: viewport.optional(),
  start_url: z
    .url({ protocol: /^(https?|about|data)$/, error: "must be an http:// or https:// URL" })
    .max(8192)
    .optional(),
  locale: z
    .string()
    .max(64)
    .refine((locale) => isAccepted(() => new Intl.Locale(locale)), "must be a tag such as en-GB")
    .optional(),
  timezone: z
    .string()
    .refine(
      // Newer Nodes take an offset too, which Chromium does not.
      (timeZone) =>
        /^[a-z]/i.test(timeZone) && isAccepted(() => new Intl.DateTimeFormat("en", { timeZone })),
      "must be an IANA time zone such as Europe/Berlin",
    )
    .optional(),
  user_agent: z
    .string()
    .regex(/^[\x20-\x7e]{1,1024}$/, "must be 1 to 1024 printable ASCII characters")
    .optional(),
  proxy: upstreamProxy.optional(),
  storage_state: storageState.optional(),
});
export type BrowserOptions = z.output<typeof browserOptions>;

export const sessionOptions = browserOptions.extend({
  name: z.string().optional(),
  tags: z
    .record(z.string().min(1).max(128), z.string().max(256))
    .refine((tags) => Object.keys(tags).length <= 50, "must hold at most 50 tags")
    .optional(),
  on_restart: z.enum(["notify", "continue"]).default("notify"),
  sleep_after_seconds: z.int().min(1).max(MAX_IDLE_SEC).default(DEFAULT_SLEEP_AFTER_SEC),
  timeout_seconds: z.int().min(1).max(MAX_IDLE_SEC).optional(),
  headless: z
    .boolean()
    .optional()
    .describe("Accepted for Kernel's SDK. Every browser is headless."),
  stealth: z.literal(false).optional(),
});
export type SessionOptions = z.input<typeof sessionOptions>;

/** Options of Kernel's API that have no counterpart here, as paths in a request. */
export const UNSUPPORTED_OPTIONS: readonly string[] = [
  "chrome_policy",
  "extensions",
  "gpu",
  "invocation_id",
  "kiosk_mode",
  "persistence",
  "profile",
  "proxy_id",
  "telemetry",
  "viewport.refresh_rate",
];

export const session = z.object({
  session_id: z.string(),
  name: z.string().optional(),
  status: z.enum(["awake", "asleep"]),
  generation: z.int(),
  created_at: z.string(),
  last_used_at: z.string(),
  deleted_at: z.string().optional(),
  pending_calls: z.int(),
  timeout_seconds: z.int(),
  sleep_after_seconds: z.int(),
  on_restart: z.enum(["notify", "continue"]),
  headless: z.boolean(),
  stealth: z.boolean(),
  tags: z.record(z.string(), z.string()).optional(),
  viewport,
  start_url: z.string().optional(),
  locale: z.string().optional(),
  timezone: z.string().optional(),
  user_agent: z.string().optional(),
  proxy: z.object({ server: z.string(), username: z.string().optional() }).optional(),
});
export type Session = z.output<typeof session>;

export const executor = z.object({
  name: z.string(),
  busy: z.boolean(),
  created_at: z.string(),
  last_used_at: z.string(),
  target_id: z.string().optional(),
  url: z.string().optional(),
});
export type Executor = z.output<typeof executor>;

/** An open tab, as a sandbox describes it. An executor's `target_id` and `url` come from it. */
export const tabInfo = z.object({
  targetId: z.string(),
  url: z.string(),
  active: z.boolean(),
  /** The named executor whose tab this is. */
  owner: z.string().optional(),
});
export type TabInfo = z.output<typeof tabInfo>;
