import { setImmediate as nextTurn } from "node:timers/promises";
import { type Redis, ReplyError } from "ioredis";

export type Payload = string | Buffer;

export interface ScriptReply<Value> {
  value: Value;
  payloads: Buffer[];
}

/** For each request its outcome and payloads, or the message of its error. */
type Command = (args: (Payload | number)[]) => Promise<(Buffer[] | Buffer)[]>;

interface Request {
  input: string;
  payloads: Payload[];
  resolve(reply: ScriptReply<never>): void;
  reject(error: unknown): void;
}

let lastNumber = 0;

/**
 * One Lua script on one connection. A lone request leaves at once. Those that come while a command
 * is out share the next, and with it the script's set-up and Redis's sync to disk.
 */
export class Script {
  private readonly command: Command;
  private readonly maxGroup: number;
  private readonly waiting: Request[] = [];
  private isSending = false;

  constructor(redis: Redis, lua: string, prefix: string, maxGroup: number) {
    const name = `script${++lastNumber}`;
    redis.defineCommand(name, { lua, numberOfKeys: 1 });
    this.command = Reflect.get(redis, `${name}Buffer`).bind(redis, prefix);
    this.maxGroup = maxGroup;
  }

  run<Value>(input: string, payloads: Payload[]): Promise<ScriptReply<Value>> {
    return new Promise((resolve, reject) => {
      const count = this.waiting.push({ input, payloads, resolve, reject });
      if (count === this.maxGroup) void this.send(this.waiting.splice(0));
      else if (!this.isSending) void this.sendUntilIdle();
    });
  }

  private async sendUntilIdle(): Promise<void> {
    this.isSending = true;
    while (this.waiting.length > 0) {
      await this.send(this.waiting.splice(0));
      if (this.waiting.length > 0) await nextTurn();
    }
    this.isSending = false;
  }

  private async send(group: Request[]): Promise<void> {
    if (group.length === 0) return;
    const args: (Payload | number)[] = [];
    for (const { input, payloads } of group) {
      args.push(input, payloads.length);
      for (const payload of payloads) args.push(payload);
    }
    try {
      const replies = await this.command(args);
      group.forEach(({ resolve, reject }, index) => {
        const reply = replies[index];
        if (Array.isArray(reply))
          resolve({ value: JSON.parse(String(reply[0])) as never, payloads: reply.slice(1) });
        else reject(new ReplyError(String(reply)));
      });
    } catch (error) {
      for (const { reject } of group) reject(error);
    }
  }
}
