import type {
  ActionAnswer,
  CallKind,
  Executor,
  ReplAnswer,
  Session,
  StepInput,
  StorageState,
  StoredFile,
} from "@onetake/contract";
import { Caller, type Options, type SessionRequests } from "./caller.ts";
import { filePath, segment, sessionPath, withQuery } from "./paths.ts";
import type { Transport } from "./transport.ts";

const CALL_ROUTES: Record<CallKind, string> = {
  execute: "playwright/execute",
  repl: "repl",
  action: "actions",
  batch: "batch",
  replay: "replay",
};

/** One session: a browser whose cookies, storage, tabs and files last between calls. */
export class BrowserSession extends Caller<SessionRequests> {
  /** The id or name by which the session is addressed. */
  readonly address: string;
  readonly files: SessionFiles;
  private readonly path: string;

  constructor(transport: Transport, address: string) {
    super(transport);
    this.address = address;
    this.path = sessionPath(address);
    this.files = new SessionFiles(transport, this.path);
  }

  /** Runs a REPL cell. Its top-level variables are there for the next one. */
  repl(code: string, options?: Options<SessionRequests["repl"], "code">): Promise<ReplAnswer> {
    return this.call("repl", { ...options, code });
  }

  step(
    step: StepInput,
    options?: Options<SessionRequests["repl"], "code" | "reset">,
  ): Promise<ActionAnswer> {
    // A step that comes as JSON may hold the call's fields too.
    const given = Object.entries(options ?? {}).filter(([, value]) => value !== undefined);
    return this.call("action", { ...step, ...Object.fromEntries(given) });
  }

  info(): Promise<Session> {
    return this.transport.json("GET", this.path);
  }

  /** The saved cookies and storage, in Playwright's `storageState` format. */
  state(): Promise<StorageState> {
    return this.transport.json("GET", `${this.path}/state`);
  }

  /** A JPEG of the active tab. It neither waits for a running call nor keeps the session awake. */
  async screenshot(): Promise<Uint8Array<ArrayBuffer>> {
    return (await this.transport.send("GET", `${this.path}/screenshot`)).bytes;
  }

  async executors(): Promise<Executor[]> {
    const path = `${this.path}/playwright/executors`;
    return (await this.transport.json<{ executors: Executor[] }>("GET", path)).executors;
  }

  async deleteExecutor(name: string, query: { close_tab?: boolean } = {}): Promise<void> {
    const path = `${this.path}/playwright/executors/${segment(name, "executor_not_found")}`;
    await this.transport.send("DELETE", withQuery(path, query));
  }

  /** Cancels the session's calls, and erases its state and files. */
  async delete(): Promise<void> {
    await this.transport.send("DELETE", this.path);
  }

  protected pathOf(kind: CallKind): string {
    return `${this.path}/${CALL_ROUTES[kind]}`;
  }
}

/** The session's working folder. */
export class SessionFiles {
  private readonly transport: Transport;
  private readonly owner: string;

  constructor(transport: Transport, owner: string) {
    this.transport = transport;
    this.owner = owner;
  }

  list(): Promise<StoredFile[]> {
    return this.transport.listAll(`${this.owner}/files`);
  }

  async upload(name: string, content: string | Uint8Array | Blob): Promise<StoredFile> {
    const isSendable = typeof content === "string" || content instanceof Uint8Array;
    const body = isSendable ? content : new Uint8Array(await new Blob([content]).arrayBuffer());
    const bytes = body as string | Uint8Array<ArrayBuffer>;
    return this.transport.json("PUT", filePath(this.owner, name), { bytes });
  }

  async download(name: string): Promise<Uint8Array<ArrayBuffer>> {
    return (await this.transport.send("GET", filePath(this.owner, name))).bytes;
  }

  async delete(name: string): Promise<void> {
    await this.transport.send("DELETE", filePath(this.owner, name));
  }
}
