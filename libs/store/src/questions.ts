import { Deadline, deferred } from "@onetake/deadline";
import { mintId } from "./records.ts";
import type { Shared } from "./shared.ts";

/** A look at an awake session that is no call: it joins no lane and changes nothing. */
export interface Question {
  session: string;
  about: "tabs" | "screenshot";
}

/** Questions travel by pub/sub, so one may get no reply. */
export class Questions {
  private readonly shared: Shared;

  constructor(shared: Shared) {
    this.shared = shared;
  }

  /** Undefined if the worker has no reply in time. */
  async ask(worker: string, question: Question, timeoutMs: number): Promise<Buffer | undefined> {
    const { main, subscriber } = this.shared;
    const replyTo = `${main.prefix}reply:${mintId("req")}`;
    const reply = deferred<Buffer>();
    try {
      await subscriber.subscribe(replyTo, { onMessage: reply.resolve });
      const message = JSON.stringify({ ...question, replyTo });
      await main.send((redis) => redis.publish(this.channelOf(worker), message));
      const bytes = await new Deadline(timeoutMs, "the reply")
        .race(reply.promise)
        .catch(() => undefined);
      return bytes?.length ? bytes : undefined;
    } finally {
      subscriber.unsubscribe(replyTo);
    }
  }

  /** Returns the function that ends the answering. */
  async answer(
    worker: string,
    respond: (question: Question) => Promise<Buffer | undefined>,
  ): Promise<() => void> {
    const { bulk, subscriber } = this.shared;
    const serve = async (message: Buffer): Promise<void> => {
      const { replyTo, ...question } = JSON.parse(String(message)) as Question & {
        replyTo: string;
      };
      const bytes = await respond(question).catch(() => undefined);
      await bulk.send((redis) => redis.publish(replyTo, bytes ?? ""));
    };
    const channel = this.channelOf(worker);
    await subscriber.subscribe(channel, {
      onMessage: (message) => void serve(message).catch(() => {}),
    });
    return () => subscriber.unsubscribe(channel);
  }

  private channelOf(worker: string): string {
    return `${this.shared.main.prefix}worker:${worker}:questions`;
  }
}
