import { EventEmitter } from "node:events";
import type { Readable, Writable } from "node:stream";
import type { ProtocolMapping } from "devtools-protocol/types/protocol-mapping.js";

type Commands = ProtocolMapping.Commands;
type Events = ProtocolMapping.Events;

export interface CdpMessage {
  id?: number;
  sessionId?: string;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { message: string };
}

/** Takes the messages of one session, parsed and as they came. */
export type Receiver = (message: CdpMessage, raw: Buffer) => void;

class CdpError extends Error {
  override name = "CdpError";
}

/** Chromium's debugging pipe, shared by the supervisor's own sessions and the executors'. */
export class CdpConnection {
  readonly root: CdpSession;
  readonly closed: Promise<void>;
  isClosed = false;
  /** How many events the browser has sent, to anyone. */
  events = 0;
  private readonly toBrowser: Writable;
  private readonly receivers = new Map<string | undefined, Receiver>();
  private readonly awaited = new Map<number, (reply: CdpMessage) => void>();
  private partial: Buffer[] = [];
  private lastId = 0;

  constructor(toBrowser: Writable, fromBrowser: Readable) {
    this.toBrowser = toBrowser.on("error", () => fromBrowser.destroy());
    this.root = new CdpSession(this, undefined);
    fromBrowser.on("data", (chunk: Buffer) => this.split(chunk)).on("error", () => {});
    this.closed = new Promise((resolve) => {
      fromBrowser.on("close", () => {
        this.isClosed = true;
        resolve();
        for (const id of this.awaited.keys()) this.fail(id, "The browser has gone");
      });
    });
  }

  write(message: CdpMessage): void {
    if (!this.isClosed) this.toBrowser.write(`${JSON.stringify(message)}\0`);
  }

  /** Our ids count down from zero and Playwright's count up, so a reply has one possible owner. */
  request(message: CdpMessage, onReply: (reply: CdpMessage) => void): number {
    const id = --this.lastId;
    this.awaited.set(id, onReply);
    if (this.isClosed) queueMicrotask(() => this.fail(id, "The browser has gone"));
    this.write({ id, ...message });
    return id;
  }

  fail(id: number, message: string): void {
    this.settle(id, { error: { message } });
  }

  route(sessionId: string | undefined, receiver: Receiver): void {
    this.receivers.set(sessionId, receiver);
  }

  unroute(sessionId: string | undefined): void {
    this.receivers.delete(sessionId);
  }

  private settle(id: number, reply: CdpMessage): void {
    this.awaited.get(id)?.(reply);
    this.awaited.delete(id);
  }

  private split(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(0); end !== -1; end = chunk.indexOf(0, start)) {
      const tail = chunk.subarray(start, end);
      const raw = this.partial.length > 0 ? Buffer.concat([...this.partial, tail]) : tail;
      this.partial = [];
      start = end + 1;
      const message: CdpMessage = JSON.parse(raw.toString());
      if (message.id === undefined) this.events++;
      if (message.id !== undefined && message.id < 0) this.settle(message.id, message);
      else this.receivers.get(message.sessionId)?.(message, raw);
    }
    if (start < chunk.length) this.partial.push(chunk.subarray(start));
  }
}

/** Typed commands and events of the browser, or of one target. */
export class CdpSession {
  readonly id: string | undefined;
  detached = false;
  private readonly connection: CdpConnection;
  private readonly events = new EventEmitter().setMaxListeners(0);
  private readonly pending = new Set<number>();

  constructor(connection: CdpConnection, id: string | undefined) {
    this.connection = connection;
    this.id = id;
    connection.route(id, ({ method, params }) => method && this.events.emit(method, params));
  }

  /** Rejects if the target goes or crashes. A busy or navigating page answers late, or never. */
  send<Method extends keyof Commands>(
    method: Method,
    ...[params]: Commands[Method]["paramsType"]
  ): Promise<Commands[Method]["returnType"]> {
    return new Promise((resolve, reject) => {
      if (this.detached) return reject(new CdpError(`${method}: The target has gone`));
      const id = this.connection.request({ sessionId: this.id, method, params }, (reply) => {
        this.pending.delete(id);
        if (reply.error) reject(new CdpError(`${method}: ${reply.error.message}`));
        else resolve(reply.result as Commands[Method]["returnType"]);
      });
      this.pending.add(id);
    });
  }

  /** For a command whose failure changes nothing, as when its target has just gone. */
  trySend<Method extends keyof Commands>(
    method: Method,
    ...params: Commands[Method]["paramsType"]
  ): Promise<Commands[Method]["returnType"] | undefined> {
    return this.send(method, ...params).catch(() => undefined);
  }

  /** Returns the function that stops listening. */
  on<Event extends keyof Events>(
    event: Event,
    listener: (...params: Events[Event]) => void,
  ): () => void {
    const untyped = listener as (...params: unknown[]) => void;
    this.events.on(event, untyped);
    return () => this.events.off(event, untyped);
  }

  /** Calls back once the browser has handled every command so far, before any later message is read. */
  whenReached(callback: () => void): void {
    this.connection.request({ sessionId: this.id, method: "Browser.getVersion" }, callback);
  }

  child(id: string): CdpSession {
    return new CdpSession(this.connection, id);
  }

  failPending(reason: string): void {
    for (const id of this.pending) this.connection.fail(id, reason);
  }

  dispose(): void {
    this.detached = true;
    this.connection.unroute(this.id);
    this.failPending("The target has gone");
  }
}
