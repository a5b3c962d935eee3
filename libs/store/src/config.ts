import { DEFAULT_EXECUTOR, type Limits, MAX_NAMED_EXECUTORS, REPL_LANE } from "@onetake/contract";

/** Part of every key. It rises only with a migration. */
const FORMAT_VERSION = 1;

/** Others say `worker_lost` this long after a lease, by when its watchdog has killed the code. */
const LEASE_MARGIN_MS = 1000;
const CALLER_TTL_MS = 5000;

export interface Address {
  host: string;
  port: number;
}

export interface RedisTarget {
  /** `redis://` or `rediss://`. With Sentinel it gives only the credentials, TLS and database. */
  url?: string;
  socketPath?: string;
  sentinel?: { addresses: Address[]; masterName: string; password?: string };
  /** How many replicas must confirm a start. */
  replicas: number;
}

export interface Log {
  warn(fields: { err?: unknown }, message: string): void;
  error(fields: { err?: unknown }, message: string): void;
}

export interface StoreConfig {
  redis: RedisTarget;
  prefix: string;
  leaseMs: number;
  graceMs: number;
  limits: Limits;
  log: Log;
}

/** The braces are a hash tag, which keeps all keys in one slot. */
export function keyPrefix(config: StoreConfig): string {
  return `{${config.prefix}}:v${FORMAT_VERSION}:`;
}

/** What every script knows as `policy`. */
export function policyOf({
  limits,
  leaseMs,
  graceMs,
}: StoreConfig): Record<string, number | string> {
  return {
    retention_ms: limits.keyAgeSec * 1000,
    caller_ttl_ms: CALLER_TTL_MS,
    lease_margin_ms: LEASE_MARGIN_MS,
    // Shorter than any outage that could cost a live worker its lease or a caller its presence.
    outage_gap_ms: Math.min(Math.max(leaseMs / 2, LEASE_MARGIN_MS), CALLER_TTL_MS / 2),
    hold_ms: Math.max(leaseMs, graceMs, 3000),
    default_lane: DEFAULT_EXECUTOR,
    repl_lane: REPL_LANE,
    named_executors: MAX_NAMED_EXECUTORS,
    session_calls: limits.sessionCalls,
    session_cells: limits.sessionCells,
    waiting_calls: limits.waitingCalls,
    async_calls: limits.asyncCalls,
    keys: limits.keys,
    answer_bytes: limits.answerBytes,
    sessions: limits.sessions,
    session_files: limits.sessionFiles,
    tenant_file_bytes: limits.tenantFileBytes,
  };
}
