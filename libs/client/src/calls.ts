import type { AcceptedCall, CallState, CallStatus, HistoryEntry } from "@onetake/contract";
import { callPath } from "./paths.ts";
import type { ListPage, Transport } from "./transport.ts";

/** Under the idle timeout of most load balancers. */
const POLL_SEC = 50;

export interface HistoryQuery {
  session?: string;
  idempotency_key?: string;
  state?: CallState;
  limit?: number;
  offset?: number;
}

export class Calls {
  private readonly transport: Transport;

  constructor(transport: Transport) {
    this.transport = transport;
  }

  /** The history, newest first. */
  list(query: HistoryQuery = {}): Promise<ListPage<HistoryEntry>> {
    return this.transport.list("/calls", query);
  }

  async get(callId: string): Promise<CallStatus> {
    return this.transport.json("GET", callPath(callId));
  }

  /** Waits until the call is settled or released. The signal ends the wait, not the call. */
  async wait(callId: string, { signal }: { signal?: AbortSignal } = {}): Promise<CallStatus> {
    const path = `${callPath(callId)}?wait=${POLL_SEC}`;
    for (;;) {
      const status = await this.transport.json<CallStatus>("GET", path, { signal });
      if (status.state === "settled" || status.state === "released") return status;
    }
  }

  /** Queues a call that was submitted with `defer`. */
  async start(callId: string): Promise<AcceptedCall> {
    return this.transport.json("POST", `${callPath(callId)}/start`);
  }

  async cancel(callId: string): Promise<CallStatus> {
    return this.transport.json("POST", `${callPath(callId)}/cancel`);
  }

  /** Drops a settled call's answer and files. Its key stays used. */
  async delete(callId: string): Promise<void> {
    await this.transport.send("DELETE", callPath(callId));
  }
}
