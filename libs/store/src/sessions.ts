import type { BrowserOptions, Executor, PageQuery, Session } from "@onetake/contract";
import type { Refused } from "./calls.ts";
import createSession from "./lua/create-session.lua";
import deleteSession from "./lua/delete-session.lua";
import readSession from "./lua/read-session.lua";
import retireExecutor from "./lua/retire-executor.lua";
import scanSessions from "./lua/scan-sessions.lua";
import { type Page, readPage } from "./paging.ts";
import { isoTime, mintId, type SessionRecord } from "./records.ts";
import type { Shared } from "./shared.ts";

/** The options that are echoed. They hold no secret, so they outlast a delete. */
export type SessionView = Omit<
  Session,
  | "session_id"
  | "status"
  | "generation"
  | "created_at"
  | "last_used_at"
  | "deleted_at"
  | "pending_calls"
>;

export type SessionBrowser = Omit<BrowserOptions, "storage_state">;

export interface NewSession {
  tenant: string;
  canonicalName?: string;
  view: SessionView;
  browser: SessionBrowser;
  state: Map<string, Uint8Array>;
  /** A session that has the name already is the answer, not a conflict. */
  orGet: boolean;
  idempotency?: { key: string; fingerprint: string };
}

export interface FoundSession {
  session: Session;
  executors: Executor[];
  owner?: string;
}

export type Creation = { outcome: "created" | "found" | "replayed"; session: Session } | Refused;

export interface SessionFilter {
  withDeleted: boolean;
  matches?(id: string, view: SessionView): boolean;
}

export class Sessions {
  private readonly shared: Shared;

  constructor(shared: Shared) {
    this.shared = shared;
  }

  async create({
    tenant,
    canonicalName,
    view,
    browser,
    state,
    orGet,
    idempotency,
  }: NewSession): Promise<Creation> {
    const input = {
      or_get: orGet,
      idempotency_key: idempotency?.key,
      fingerprint: idempotency?.fingerprint,
      memory_full: this.shared.health.isMemoryFull,
      session: {
        id: mintId("ses"),
        tenant,
        name: canonicalName,
        on_restart: view.on_restart,
        timeout_ms: view.timeout_seconds * 1000,
        sleep_after_ms: view.sleep_after_seconds * 1000,
      },
    };
    const parts = [...state].flatMap(([name, bytes]) => [name, Buffer.from(bytes)]);
    const connection = state.size > 0 ? this.shared.bulk : this.shared.main;
    const { value, payloads } = await connection.run<
      { outcome: "created"; session: SessionRecord } | Refused
    >(createSession, input, [JSON.stringify(view), JSON.stringify(browser), ...parts]);
    if (value.outcome === "refused") return value;
    return {
      outcome: value.outcome,
      session: publicSession(value.session, parseView(payloads[0])),
    };
  }

  async find(tenant: string, address: string): Promise<FoundSession | undefined> {
    const { value, payloads } = await this.shared.main.run<{ session?: SessionRecord }>(
      readSession,
      { tenant, address },
    );
    const record = value.session;
    return (
      record && {
        session: publicSession(record, parseView(payloads[0])),
        executors: executorsOf(record),
        owner: record.owner,
      }
    );
  }

  list(
    tenant: string,
    { withDeleted, matches }: SessionFilter,
    page: PageQuery,
  ): Promise<Page<Session>> {
    return readPage(page, matches !== undefined, async (stretch) => {
      const input = { tenant, with_deleted: withDeleted, ...stretch };
      const { value, payloads } = await this.shared.bulk.run<{ cursor?: string }>(
        scanSessions,
        input,
      );
      const [ids = [], views = [], records = []] = payloads.map((lines) =>
        String(lines).split("\n"),
      );
      const items = ids.flatMap((id, index) => {
        const view = parseView(views[index]);
        if (matches && !matches(id, view)) return [];
        return publicSession(JSON.parse(records[index] as string), view);
      });
      return { items, cursor: value.cursor };
    });
  }

  async delete(tenant: string, session: string): Promise<void> {
    await this.shared.main.run(deleteSession, { tenant, session });
  }

  async retireExecutor(
    tenant: string,
    session: string,
    executor: Executor,
    closeTab: boolean,
  ): Promise<void> {
    const { name, created_at } = executor;
    const input = {
      tenant,
      session,
      name,
      created_at: Date.parse(created_at),
      close_tab: closeTab,
    };
    await this.shared.main.run(retireExecutor, input);
  }

  /** The parts of a session's saved state, by name. */
  async readState(session: string): Promise<Map<string, Buffer>> {
    const { bulk } = this.shared;
    const key = `${bulk.prefix}session:${session}:state`;
    return new Map(Object.entries(await bulk.send((redis) => redis.hgetallBuffer(key))));
  }
}

function parseView(json: Buffer | string | undefined): SessionView {
  return JSON.parse(String(json));
}

function publicSession(record: SessionRecord, view: SessionView): Session {
  return {
    session_id: record.id,
    ...view,
    status: record.owner ? "awake" : "asleep",
    generation: Math.max(record.epoch, 1),
    created_at: isoTime(record.created_at),
    last_used_at: isoTime(record.last_used_at),
    deleted_at: record.deleted_at === undefined ? undefined : isoTime(record.deleted_at),
    pending_calls: Object.values(record.pending).length,
  };
}

function executorsOf(record: SessionRecord): Executor[] {
  const pending = Object.values(record.pending);
  return Object.entries(record.executors)
    .sort(([, a], [, b]) => a.created_at - b.created_at)
    .map(([name, { created_at, last_used_at }]) => ({
      name,
      busy: pending.some(({ lane, state }) => lane === name && state === "running"),
      created_at: isoTime(created_at),
      last_used_at: isoTime(last_used_at),
    }));
}
