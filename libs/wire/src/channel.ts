import type { Duplex } from "node:stream";
import { encodeFrame, FrameDecoder, NO_BYTES } from "./frames.ts";

/** One side's methods, each as the value it takes and the value it gives. */
type Methods<M> = { [Name in keyof M]: { takes: unknown; gives: unknown } };

export interface Reply<Value> {
  value: Value;
  bytes?: Buffer;
}

export type Handlers<M extends Methods<M>> = {
  [Name in keyof M]: (
    value: M[Name]["takes"],
    bytes: Buffer,
  ) => Reply<M[Name]["gives"]> | Promise<Reply<M[Name]["gives"]>>;
};

/** The reply of a method that gives nothing. */
export const DONE: Reply<null> = { value: null };

interface Message {
  id?: number;
  method?: string;
  value?: unknown;
  error?: string;
}

interface Awaited {
  resolve(reply: Required<Reply<never>>): void;
  reject(error: Error): void;
}

export interface ChannelOptions {
  maxFrameBytes?: number;
  /** Sends a frame, where the stream only receives. */
  write?(frame: Buffer): void;
}

export class ChannelClosed extends Error {
  override name = "ChannelClosed";
}

/**
 * Requests in both directions over one stream. Handlers begin in the order in which their messages
 * were sent. The types say what the other side should send; checking that it did is the reader's job.
 */
export class Channel<Theirs extends Methods<Theirs>, Ours extends Methods<Ours>> {
  /** Resolves, with the reason, once nothing more can be sent or received. */
  readonly closed: Promise<ChannelClosed>;
  private readonly stream: Duplex;
  private readonly write: (frame: Buffer) => void;
  private readonly handlers: Handlers<Ours>;
  private readonly awaited = new Map<number, Awaited>();
  private lastId = 0;
  private closedBy: ChannelClosed | undefined;

  constructor(
    stream: Duplex,
    handlers: Handlers<Ours>,
    {
      maxFrameBytes = Number.POSITIVE_INFINITY,
      write = (frame) => stream.writable && stream.write(frame),
    }: ChannelOptions = {},
  ) {
    this.write = write;
    this.stream = stream;
    this.handlers = handlers;
    const decoder = new FrameDecoder(maxFrameBytes, (message, bytes) =>
      this.receive(message as Message, bytes),
    );
    let cause: Error | undefined;
    stream.on("data", (chunk: Buffer) => {
      try {
        decoder.push(chunk);
      } catch (error) {
        stream.destroy(error as Error);
      }
    });
    stream.on("error", (error) => {
      cause = error;
    });
    stream.on("end", () => stream.destroy());
    this.closed = new Promise((resolve) => {
      stream.on("close", () => {
        this.closedBy = new ChannelClosed(cause?.message ?? "The other side has gone", { cause });
        for (const { reject } of this.awaited.values()) reject(this.closedBy);
        this.awaited.clear();
        resolve(this.closedBy);
      });
    });
  }

  request<Name extends keyof Theirs & string>(
    method: Name,
    value: Theirs[Name]["takes"],
    bytes = NO_BYTES,
  ): Promise<Required<Reply<Theirs[Name]["gives"]>>> {
    return new Promise((resolve, reject) => {
      if (this.closedBy) return reject(this.closedBy);
      const id = ++this.lastId;
      this.send({ id, method, value }, bytes);
      this.awaited.set(id, { resolve, reject });
    });
  }

  /** A request whose reply nobody waits for. */
  notify<Name extends keyof Theirs & string>(
    method: Name,
    value: Theirs[Name]["takes"],
    bytes = NO_BYTES,
  ): void {
    this.send({ method, value }, bytes);
  }

  private send(message: Message, bytes = NO_BYTES): void {
    if (!this.closedBy) this.write(encodeFrame(message, bytes));
  }

  private receive({ id, method, value, error }: Message, bytes: Buffer): void {
    if (method !== undefined) {
      if (!Object.hasOwn(this.handlers, method)) throw new Error("An unknown method was called");
      this.serve(id, method as keyof Ours, value, bytes);
      return;
    }
    const awaited = this.awaited.get(id as number);
    if (!awaited) throw new Error("A reply came that nobody asked for");
    if (error === undefined) awaited.resolve({ value: value as never, bytes });
    else awaited.reject(new Error(String(error)));
    this.awaited.delete(id as number);
  }

  private serve(id: number | undefined, method: keyof Ours, value: unknown, bytes: Buffer): void {
    const refuse = (thrown: unknown): void => {
      const error = thrown instanceof Error ? thrown : new Error(String(thrown));
      // A failed notification has nobody to tell, and what follows it may rest on it.
      if (id === undefined) this.stream.destroy(error);
      else this.send({ id, error: error.message });
    };
    const answer = (reply: Reply<unknown>): void => {
      try {
        if (id !== undefined) this.send({ id, value: reply.value }, reply.bytes);
      } catch (thrown) {
        refuse(thrown);
      }
    };
    try {
      const reply = this.handlers[method](value, bytes);
      if ("then" in reply) reply.then(answer, refuse);
      else answer(reply);
    } catch (thrown) {
      refuse(thrown);
    }
  }
}
