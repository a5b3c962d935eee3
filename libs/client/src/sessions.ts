import type { Session, SessionOptions } from "@onetake/contract";
import { BrowserSession } from "./browser-session.ts";
import type { CallOptions } from "./caller.ts";
import { sessionPath } from "./paths.ts";
import { type ListPage, newIdempotencyKey, type Transport } from "./transport.ts";

export interface SessionsQuery {
  /** `all` adds deleted sessions. */
  status?: "active" | "all";
  /** Part of an id, a name or a tag's value. */
  query?: string;
  tags?: Record<string, string>;
  limit?: number;
  offset?: number;
}

export class Sessions {
  private readonly transport: Transport;

  constructor(transport: Transport) {
    this.transport = transport;
  }

  /** Creates a session. A name in use is refused with `session_exists`. */
  async create(
    options: SessionOptions & Pick<CallOptions, "idempotencyKey"> = {},
  ): Promise<BrowserSession> {
    const { idempotencyKey = newIdempotencyKey(), ...json } = options;
    return this.handleOf(await this.transport.json("POST", "/browsers", { json, idempotencyKey }));
  }

  /** Gets the session of that name, or creates it with these options. */
  async open(name: string, options: Omit<SessionOptions, "name"> = {}): Promise<BrowserSession> {
    return this.handleOf(await this.transport.json("PUT", sessionPath(name), { json: options }));
  }

  list({ tags = {}, ...query }: SessionsQuery = {}): Promise<ListPage<Session>> {
    const byTag = Object.entries(tags).map(([key, value]) => [`tags[${key}]`, value]);
    return this.transport.list("/browsers", { ...query, ...Object.fromEntries(byTag) });
  }

  private handleOf({ session_id }: Session): BrowserSession {
    return new BrowserSession(this.transport, session_id);
  }
}
