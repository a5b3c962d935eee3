import { DEFAULT_LIMITS } from "@onetake/contract";
import { mintId, Store } from "@onetake/store";

export const TENANT = "acme";
const HOUR_MS = 3_600_000;

/** A store with no node around it. It sweeps only when told, and nothing in it expires by itself. */
export function bareStore(redis, limits = {}) {
  const config = {
    redis: { url: redis.url, replicas: 0 },
    prefix: "onetake",
    leaseMs: HOUR_MS,
    graceMs: HOUR_MS,
    limits: { ...DEFAULT_LIMITS, ...limits },
    log: { warn() {}, error() {} },
  };
  return new Store(config, 20_000);
}

export async function createSession(store, name) {
  const view = { name, on_restart: "notify", timeout_seconds: 3600, sleep_after_seconds: 3600 };
  const blank = { browser: {}, state: new Map(), orGet: false };
  const created = await store.sessions.create({
    tenant: TENANT,
    canonicalName: name,
    view,
    ...blank,
  });
  return created.session.session_id;
}

export function callRequest(fields) {
  return {
    id: mintId("call"),
    tenant: TENANT,
    kind: "execute",
    fingerprint: "same",
    task: "{}",
    timeoutMs: HOUR_MS,
    queueTimeoutMs: HOUR_MS,
    ...fields,
  };
}

export const endingWith = (result) => ({
  durationMs: 1,
  kept: {},
  result: Buffer.from(JSON.stringify(result)),
});

export const workerCalled = (id) => ({ id, host: "test", pid: 1, slots: 1 });
