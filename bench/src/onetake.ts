import { strict as assert } from "node:assert";
import { startRedisProcess } from "../../test/fixtures/redis.ts";
import { KEYS, startStack } from "../../test/fixtures/stack.ts";
import { httpClient, type Send } from "./http.ts";

const SYNCED = ["--appendonly", "yes", "--appendfsync", "always"];

// biome-ignore lint/suspicious/noExplicitAny: each measurement asserts the shape that it expects
type Answer = any;

export interface Onetake {
  stack: Awaited<ReturnType<typeof startStack>>;
  send: Send;
  /** A keyed call that must succeed. */
  call(path: string, body: object, key?: string): Promise<Answer>;
  execute(session: string, code: string, key?: string): Promise<Answer>;
}

let lastKey = 0;

/** One API node and one worker with their default settings: sandbox, warm pool and saved state. */
export async function startOnetake({
  synced = false,
  workers = 1,
  settings = {},
} = {}): Promise<Onetake> {
  const redis = await startRedisProcess(synced ? SYNCED : []);
  const stack = await startStack({ redis, workers, settings: { WARM_SANDBOXES: "", ...settings } });
  const send = httpClient(stack.api.url, {
    authorization: `Bearer ${KEYS.acme}`,
    "content-type": "application/json",
  });
  async function call(path: string, body: object, key = `key-${++lastKey}`): Promise<Answer> {
    const { bytes } = await send("POST", path, JSON.stringify(body), { "idempotency-key": key });
    const answer = JSON.parse(bytes.toString());
    if (!answer.success) assert.fail(bytes.toString("utf8", 0, 1000));
    return answer;
  }
  return {
    stack,
    send,
    call,
    execute: (session, code, key) => call(`/browsers/${session}/playwright/execute`, { code }, key),
  };
}

/** Redis's own processor time so far, in microseconds. */
export async function redisMicros({ stack }: Onetake): Promise<number> {
  const info: string = await stack.redis.client.info("cpu");
  return [...info.matchAll(/^used_cpu_(?:sys|user):(.+)/gm)].reduce(
    (sum, [, seconds]) => sum + Number(seconds) * 1e6,
    0,
  );
}
