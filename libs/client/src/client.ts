import type { CallKind, StoredFile, WorkerInfo } from "@onetake/contract";
import { BrowserSession } from "./browser-session.ts";
import { Caller, type ThrowawayRequests } from "./caller.ts";
import { Calls } from "./calls.ts";
import { Sessions } from "./sessions.ts";
import { type Connection, Transport } from "./transport.ts";

/** One tenant's view of a server. Its own calls run in a clean browser that is then thrown away. */
export class Client extends Caller<ThrowawayRequests> {
  readonly url: string;
  readonly sessions: Sessions;
  readonly calls: Calls;

  constructor(connection: Connection) {
    super(new Transport(connection));
    this.url = this.transport.url;
    this.sessions = new Sessions(this.transport);
    this.calls = new Calls(this.transport);
  }

  /** A handle on an existing session. It sends no request. */
  session(idOrName: string): BrowserSession {
    return new BrowserSession(this.transport, idOrName);
  }

  /** The bytes of one of an answer's `files`. */
  async download(file: StoredFile): Promise<Uint8Array<ArrayBuffer>> {
    return (await this.transport.send("GET", new URL(file.url, this.url).pathname)).bytes;
  }

  /** The fleet. It takes the admin key. */
  workers(): Promise<WorkerInfo[]> {
    return this.transport.listAll("/workers");
  }

  protected pathOf(kind: CallKind): string {
    return `/${kind}`;
  }
}
