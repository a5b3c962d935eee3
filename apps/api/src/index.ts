import { transportLimits } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import { Store, type StoreConfig } from "@onetake/store";
import { Metrics } from "./metrics.ts";
import { buildServer, type ServerOptions } from "./server.ts";
import { Waiters } from "./waiters.ts";

/** How long a request waits for Redis before it is told 503. */
const STORE_PATIENCE_MS = 2000;
const IDLE_SOCKET_CHECK_MS = 50;

export type { ApiKey } from "./auth.ts";

export interface ApiConfig extends Omit<StoreConfig, "log">, ServerOptions {
  host: string;
  port: number;
  drainMs: number;
}

export interface ApiNode {
  url: string;
  /** Resolves once Redis is reached. Rejects if it is unsuitable. */
  ready: Promise<void>;
  drain(): Promise<void>;
}

export async function startApi(config: ApiConfig): Promise<ApiNode> {
  const { limits } = config;
  const store = new Store(config, STORE_PATIENCE_MS);
  const metrics = new Metrics();
  const waiters = new Waiters(store, await store.openWaitingRoom((news) => metrics.observe(news)));
  const app = buildServer(
    { store, waiters, metrics, limits, transport: transportLimits(limits) },
    config,
  );

  async function drain(): Promise<void> {
    const deadline = new Deadline(config.drainMs, "draining");
    await deadline.outlasts(waiters.drain());
    // A keep-alive socket that falls idle after the close has begun would hold it up.
    const closer = setInterval(() => app.server.closeIdleConnections(), IDLE_SOCKET_CHECK_MS);
    await deadline.outlasts(app.close());
    clearInterval(closer);
    app.server.closeAllConnections();
    await waiters.close();
    store.close();
  }

  try {
    await app.listen({
      host: config.host,
      port: config.port,
      listenTextResolver: () => "The API is listening",
    });
  } catch (error) {
    await drain();
    throw error;
  }
  return { url: app.listeningOrigin, ready: store.open(), drain };
}
