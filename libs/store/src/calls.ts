import type {
  CallKind,
  CallState,
  CallSummary,
  HistoryEntry,
  Limits,
  PageQuery,
  RefusalCode,
} from "@onetake/contract";
import { REPL_LANE } from "@onetake/contract";
import type { Waiter } from "@onetake/idempotency";
import type { Connection } from "./connection.ts";
import cancel from "./lua/cancel.lua";
import claim from "./lua/claim.lua";
import dropIfEnded from "./lua/drop-if-ended.lua";
import leave from "./lua/leave.lua";
import markDelivered from "./lua/mark-delivered.lua";
import queueIfDeferred from "./lua/queue-if-deferred.lua";
import readCall from "./lua/read-call.lua";
import refreshWaiters from "./lua/refresh-waiters.lua";
import scanHistory from "./lua/scan-history.lua";
import { type Page, readPage } from "./paging.ts";
import { type Blob, type CallRecord, isoTime, type Job, mintId } from "./records.ts";
import type { ScriptReply } from "./script.ts";
import type { Shared } from "./shared.ts";

export interface CallRequest {
  /** The id that the call gets if this request makes it, and this caller's id in any case. */
  id: string;
  tenant: string;
  kind: CallKind;
  /** A session's id or canonical name, with the lane. Neither for a throwaway call. */
  address?: string;
  lane?: string;
  key?: string;
  fingerprint: string;
  /** The `Task`, as JSON. */
  task: string;
  timeoutMs: number;
  queueTimeoutMs: number;
  ifGeneration?: number;
  asynchronous: boolean;
  defer: boolean;
  reset: boolean;
  /** A generated SDK says that it has sent this before. */
  sdkRetry: boolean;
}

export interface StoredCall {
  id: string;
  state: CallState;
  releasedBecause?: RefusalCode;
  /** Absent from a settled call whose answer was dropped. */
  answer?: Buffer;
  delivered?: boolean;
}

export interface Refused {
  outcome: "refused";
  code: RefusalCode;
  limit?: keyof Limits;
}

export type Claim =
  | { outcome: "created"; job?: Job }
  | { outcome: "attached"; call: StoredCall; replayed: boolean }
  | Refused;

export type DeferredStart =
  | { outcome: "queued" | "already"; state: CallState; job?: Job }
  | { outcome: "released"; because: RefusalCode }
  | { outcome: "not_found" };

export interface HistoryFilter {
  session?: string;
  idempotency_key?: string;
  state?: CallState;
}

interface Status {
  id: string;
  state: CallState;
  released_because?: RefusalCode;
  delivered?: boolean;
  answer_blob?: Blob;
}

type ClaimReply =
  | Exclude<Claim, { outcome: "attached" }>
  | { outcome: "attached"; status: Status; replayed: boolean };

/** Calls as their callers see them. `Runs` is the workers' side. */
export class Calls {
  private readonly shared: Shared;
  private readonly main: Connection;

  constructor(shared: Shared) {
    this.shared = shared;
    this.main = shared.main;
  }

  async claim(request: CallRequest): Promise<Claim> {
    const input = {
      address: request.address,
      fingerprint: request.fingerprint,
      defer: request.defer,
      memory_full: this.shared.health.isMemoryFull,
      call: {
        id: request.id,
        tenant: request.tenant,
        kind: request.kind,
        lane: request.lane,
        idempotency_key: request.key,
        class: request.asynchronous ? "async" : "waiting",
        pinned: request.asynchronous || undefined,
        grace_ms: request.key === undefined ? 0 : this.shared.config.graceMs,
        timeout_ms: request.timeoutMs,
        queue_timeout_ms: request.queueTimeoutMs,
        if_generation: request.ifGeneration,
        reset: request.reset || undefined,
        sdk_retry: request.sdkRetry || undefined,
      },
    };
    const connection = this.shared.connectionFor(request.task.length);
    const { value, payloads } = await connection.run<ClaimReply>(claim, input, [request.task]);
    if (value.outcome !== "attached") return value;
    const call = await this.withAnswer({ value: value.status, payloads });
    return { outcome: "attached", call, replayed: value.replayed };
  }

  async read(tenant: string, call: string): Promise<StoredCall | undefined> {
    const { value, payloads } = await this.main.run<{ status?: Status }>(readCall, {
      tenant,
      call,
    });
    return value.status && this.withAnswer({ value: value.status, payloads });
  }

  async queueIfDeferred(tenant: string, call: string): Promise<DeferredStart> {
    const input = { tenant, call, request: mintId("req") };
    return (await this.main.run<DeferredStart>(queueIfDeferred, input)).value;
  }

  /** Renews the callers' presence, and returns the ids of the calls that have ended. */
  async refreshWaiters(waiters: Waiter[]): Promise<string[]> {
    return (
      (await this.main.run<{ ended?: string[] }>(refreshWaiters, { waiters })).value.ended ?? []
    );
  }

  async leave(call: string, caller: string, holdMs = 0): Promise<void> {
    await this.main.run(leave, { call, caller, hold_ms: holdMs });
  }

  async cancel(tenant: string, call: string): Promise<void> {
    await this.main.run(cancel, { tenant, call });
  }

  async markDelivered(calls: string[]): Promise<void> {
    await this.main.run(markDelivered, { calls });
  }

  async dropIfEnded(
    tenant: string,
    call: string,
  ): Promise<{ outcome: "dropped" | "pending" | "not_found"; state?: CallState }> {
    return (await this.main.run<{ outcome: "dropped" }>(dropIfEnded, { tenant, call })).value;
  }

  history(tenant: string, filter: HistoryFilter, page: PageQuery): Promise<Page<HistoryEntry>> {
    const isFiltered = Object.values(filter).some((value) => value !== undefined);
    return readPage(page, isFiltered, async (stretch) => {
      const { value, payloads } = await this.shared.bulk.run<{
        calls?: CallRecord[];
        cursor?: string;
      }>(scanHistory, { tenant, ...filter, ...stretch });
      const items = (value.calls ?? []).map((call, index) =>
        historyEntry(call, JSON.parse(String(payloads[index]))),
      );
      return { items, cursor: value.cursor };
    });
  }

  private async withAnswer({ value, payloads }: ScriptReply<Status>): Promise<StoredCall> {
    const answer = value.answer_blob
      ? await this.shared.blobs.readWhole(value.answer_blob)
      : payloads[0];
    const { id, state, delivered } = value;
    return { id, state, delivered, releasedBecause: value.released_because, answer };
  }
}

function historyEntry(call: CallRecord, summary: Partial<CallSummary>): HistoryEntry {
  return {
    call_id: call.id,
    state: call.state,
    kind: call.kind,
    created_at: isoTime(call.created_at),
    session_id: call.session,
    session_name: call.session_name,
    executor: call.lane === REPL_LANE ? undefined : call.lane,
    idempotency_key: call.idempotency_key,
    asynchronous: call.class === "async",
    replays: call.replays,
    released_because: call.released_because,
    ...summary,
  };
}
