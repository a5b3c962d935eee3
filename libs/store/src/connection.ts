import { Deadline, deferred, sleep } from "@onetake/deadline";
import { type Redis, ReplyError } from "ioredis";
import { keyPrefix, policyOf, type StoreConfig } from "./config.ts";
import { createClient, failFast } from "./redis-client.ts";
import { type Payload, Script, type ScriptReply } from "./script.ts";

/** Replies by which a server says "not now". */
const TEMPORARY_REPLY =
  /^(LOADING|READONLY|BUSY|MASTERDOWN|NOREPLICAS|MISCONF|TRYAGAIN|UNBLOCKED)\b/;
const RESEND_PAUSE_MS = 50;
const REPLICA_WAIT_MS = 1500;

export class StoreUnavailable extends Error {
  override name = "StoreUnavailable";
  /** Whether the command may have reached Redis, and so may have acted. */
  readonly sent: boolean;

  constructor(sent: boolean) {
    super("Redis cannot be reached");
    this.sent = sent;
  }
}

export interface ConnectionOptions {
  /** How long a command is tried before it fails. Infinity means until the connection is closed. */
  patienceMs: number;
  /** How long Redis may leave a command unanswered before the connection counts as dead. */
  silenceMs: number;
  /** How many requests may share one run of a script. */
  maxGroup: number;
}

/** One connection to Redis. Every command is safe to repeat, so one that was cut off is sent again. */
export class Connection {
  readonly redis: Redis;
  readonly prefix: string;
  private readonly policy: string;
  private readonly patienceMs: number;
  private readonly replicas: number;
  private readonly maxGroup: number;
  private readonly scripts = new Map<string, Script>();
  private statusChange = deferred();
  private closed = false;

  constructor(config: StoreConfig, { patienceMs, silenceMs, maxGroup }: ConnectionOptions) {
    this.prefix = keyPrefix(config);
    this.policy = luaTable(policyOf(config));
    this.patienceMs = patienceMs;
    this.maxGroup = maxGroup;
    this.replicas = config.redis.replicas;
    this.redis = createClient(config.redis, failFast(silenceMs));
    this.redis.on("ready", () => {
      this.statusChange.resolve();
      this.statusChange = deferred();
    });
  }

  get isReady(): boolean {
    return this.redis.status === "ready";
  }

  /** An `input` that is a function is asked anew for each copy that is sent. */
  run<Value>(
    script: string,
    input: object | (() => object),
    payloads: Payload[] = [],
  ): Promise<ScriptReply<Value>> {
    return this.send(() => {
      const json = JSON.stringify(typeof input === "function" ? input() : input);
      return this.script(script).run<Value>(json, payloads);
    });
  }

  /** Runs a script, and says whether enough replicas hold what it wrote. */
  runConfirmed<Value>(
    script: string,
    input: object,
    payloads: Payload[] = [],
  ): Promise<ScriptReply<Value> & { confirmed: boolean }> {
    const json = JSON.stringify(input);
    return this.send(async (redis) => {
      const { stream } = redis;
      const reply = await this.script(script).run<Value>(json, payloads);
      if (this.replicas === 0) return { ...reply, confirmed: true };
      // WAIT speaks only of the writes of its own connection, and on a new one succeeds at once.
      if (redis.stream !== stream) throw new Error("The connection changed before WAIT");
      const confirmations = await redis.wait(this.replicas, REPLICA_WAIT_MS);
      return { ...reply, confirmed: confirmations >= this.replicas };
    });
  }

  async send<Result>(command: (redis: Redis) => Promise<Result>): Promise<Result> {
    const patience = new Deadline(this.patienceMs, "reaching Redis");
    let sent = false;
    while (!this.closed && !patience.expired) {
      if (!this.isReady) {
        await patience.child(1000, "reconnecting").outlasts(this.statusChange.promise);
        continue;
      }
      sent = true;
      try {
        return await command(this.redis);
      } catch (error) {
        if (error instanceof ReplyError && !TEMPORARY_REPLY.test((error as Error).message))
          throw error;
      }
      await sleep(RESEND_PAUSE_MS);
    }
    throw new StoreUnavailable(sent);
  }

  close(): void {
    this.closed = true;
    this.statusChange.resolve();
    this.redis.disconnect();
  }

  private script(lua: string): Script {
    let script = this.scripts.get(lua);
    if (!script) {
      script = new Script(
        this.redis,
        lua.replace("POLICY", this.policy),
        this.prefix,
        this.maxGroup,
      );
      this.scripts.set(lua, script);
    }
    return script;
  }
}

function luaTable(fields: Record<string, number | string>): string {
  return `{ ${Object.entries(fields).map(([name, value]) => `${name} = ${JSON.stringify(value)}`)} }`;
}
