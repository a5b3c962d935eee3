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

/** Redis serves nobody else while it runs a group. */
const GROUP_BYTES = 256 * 1024;

let lastNumber = 0;

/**
 * One Lua script on one connection. A lone request leaves at once. While a command is out, the requests
 * of one tick share the next, and with it the script's set-up and Redis's sync to disk.
 */
export class Script {
  private readonly command: Command;
  private readonly maxGroup: number;
  private readonly waiting: Request[] = [];
  private waitingBytes = 0;
  private commandsOut = 0;

  constructor(redis: Redis, lua: string, prefix: string, maxGroup: number) {
    const name = `script${++lastNumber}`;
    redis.defineCommand(name, { lua, numberOfKeys: 1 });
    this.command = Reflect.get(redis, `${name}Buffer`).bind(redis, prefix);
    this.maxGroup = maxGroup;
  }

  run<Value>(input: string, payloads: Payload[]): Promise<ScriptReply<Value>> {
    return new Promise((resolve, reject) => {
      const count = this.waiting.push({ input, payloads, resolve, reject });
      for (const { length } of payloads) this.waitingBytes += length;
      const isFull = count === this.maxGroup || this.waitingBytes >= GROUP_BYTES;
      if (isFull || this.commandsOut === 0) void this.sendWaiting();
      else if (count === 1) setImmediate(() => this.sendWaiting());
    });
  }

  private async sendWaiting(): Promise<void> {
    const group = this.waiting.splice(0);
    if (group.length === 0) return;
    this.waitingBytes = 0;
    const args: (Payload | number)[] = [];
    for (const { input, payloads } of group) {
      args.push(input, payloads.length);
      for (const payload of payloads) args.push(payload);
    }
    this.commandsOut++;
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
    } finally {
      this.commandsOut--;
    }
  }
}
