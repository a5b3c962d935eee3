import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { collectDefaultMetrics, Gauge, Registry } from "prom-client";

export interface WorkerStatus {
  isReady: boolean;
  slots: number;
  slotsInUse: number;
  sessions: number;
}

const GAUGES = {
  slots: { name: "onetake_worker_slots", help: "Slots of this worker" },
  slotsInUse: { name: "onetake_worker_slots_in_use", help: "Awake sessions and throwaway calls" },
  sessions: { name: "onetake_worker_sessions", help: "Awake sessions" },
};

/** Serves `/healthz`, `/readyz` and `/metrics`, which tell nothing of any tenant. */
export async function serveProbes(
  listen: { host: string; port: number },
  status: () => WorkerStatus,
): Promise<Server> {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  for (const [field, description] of Object.entries(GAUGES)) {
    new Gauge({
      ...description,
      registers: [registry],
      collect() {
        this.set(status()[field as keyof typeof GAUGES]);
      },
    });
  }

  const server = createServer(async ({ url }, response) => {
    const sendStatus = (code: number, text: string): void =>
      void response
        .writeHead(code, { "content-type": "application/json" })
        .end(JSON.stringify({ status: text }));
    if (url === "/healthz") sendStatus(200, "ok");
    else if (url === "/readyz" && status().isReady) sendStatus(200, "ready");
    else if (url === "/readyz") sendStatus(503, "unready");
    else if (url === "/metrics")
      response
        .writeHead(200, { "content-type": registry.contentType })
        .end(await registry.metrics());
    else sendStatus(404, "not_found");
  });
  await once(server.listen(listen), "listening");
  return server;
}
