import { startApi } from "@onetake/api";
import type { RedisTarget } from "@onetake/store";
import { PRIVATE_RANGES, startWorker, whySandboxCannotRun } from "@onetake/worker";
import { apiConfig } from "./api-config.ts";
import { announceStack, localApiKey, type RunningStack } from "./data-folder.ts";
import { startEmbeddedRedis } from "./embedded-redis.ts";
import { createLog } from "./log.ts";
import { Settings } from "./settings.ts";
import { workerConfig } from "./worker-config.ts";

const LOCAL_TENANT = "local";
const LOCAL_DRAIN_SEC = 5;

export interface LocalStack extends RunningStack {
  /** Why user code runs without a sandbox, if it does. */
  unsandboxedBecause?: string;
  stop(): Promise<void>;
}

interface StackOptions {
  drainsQuietly?: boolean;
  /** Ends the wait for a Redis that cannot be reached. */
  interrupted?: Promise<unknown>;
  /** Without it, the end of the embedded Redis is only logged. */
  onRedisDeath?(reason: Error): void;
}

/** A stack for a program of the user's own, which wakes its sessions at its next run as if they had slept. */
export function startLocalStack({ dataDir }: { dataDir?: string } = {}): Promise<LocalStack> {
  const own = { HOST: "127.0.0.1", PORT: "0", API_KEYS: "", REDIS_URL: "", REDIS_SENTINELS: "" };
  const settings = Settings.fromEnvironment({ ...own, ...(dataDir && { DATA_DIR: dataDir }) });
  return startStack(settings, { drainsQuietly: true });
}

/** Redis, an API node and a worker, with this process as their parent. */
export async function startStack(
  settings: Settings,
  { drainsQuietly = false, interrupted, onRedisDeath }: StackOptions = {},
): Promise<LocalStack> {
  const shared = { log: createLog(settings, "warn"), drainMs: settings.drainMs(LOCAL_DRAIN_SEC) };
  const [api, worker] = [apiConfig(settings), workerConfig(settings, PRIVATE_RANGES)];
  // With keys of other people's, or a word from the user, the sandbox is not ours to leave out.
  const mayGoWithout = api.apiKeys.length === 0 && settings.text("SANDBOX") === undefined;
  const cannotSandbox = mayGoWithout ? await whySandboxCannotRun() : undefined;
  const unsandboxedBecause = worker.sandbox ? cannotSandbox : "ONETAKE_SANDBOX is off.";

  const stops: (() => unknown)[] = [];
  const stopAll = async (): Promise<void> => {
    for (const stop of stops.splice(0).reverse()) await stop();
  };
  let stopped: Promise<void> | undefined;

  async function embeddedRedis(): Promise<RedisTarget> {
    const { socketPath, died, stop } = await startEmbeddedRedis(worker.dataDir);
    void died.then(onRedisDeath ?? (({ message }) => shared.log.error(message)));
    stops.push(stop);
    return { socketPath, replicas: 0 };
  }

  const untilReady = ({ ready }: { ready: Promise<void> }): Promise<void> =>
    new Promise((resolve, reject) => {
      ready.then(resolve, reject);
      void interrupted?.then(() => reject(new Error("Stopped before it was ready.")));
    });

  try {
    const redis = settings.redis() ?? (await embeddedRedis());
    const first = api.apiKeys[0] ?? { tenant: LOCAL_TENANT, key: localApiKey(worker.dataDir) };
    const keys =
      api.apiKeys.length > 0 ? {} : { apiKeys: [first], adminKey: api.adminKey ?? first.key };
    const apiNode = await startApi({ ...api, ...shared, ...keys, redis });
    stops.push(apiNode.drain);
    await untilReady(apiNode);
    const workerNode = await startWorker({
      ...worker,
      ...shared,
      redis,
      drainsQuietly,
      sandbox: !unsandboxedBecause,
    });
    stops.push(workerNode.drain);
    await untilReady(workerNode);

    const stack = { url: apiNode.url, apiKey: first.key };
    stops.push(announceStack(worker.dataDir, stack));
    return { ...stack, unsandboxedBecause, stop: () => (stopped ??= stopAll()) };
  } catch (error) {
    await stopAll();
    throw error;
  }
}
