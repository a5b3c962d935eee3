import { pageQuery, Refusal, workerInfo } from "@onetake/contract";
import type { FastifyInstance } from "fastify";
import type { ApiContext } from "../context.ts";
import { parse } from "../input.ts";
import { documented } from "../openapi.ts";
import { pageOf, sendPage } from "../pagination.ts";

export function probeRoutes(app: FastifyInstance, { store, waiters }: ApiContext): void {
  app.get("/healthz", documented("Whether the process is alive", { isOpen: true }), async () => ({
    status: "ok",
  }));

  app.get(
    "/readyz",
    documented("Whether this replica should get traffic", { isOpen: true }),
    async () => {
      if (waiters.isDraining) throw new Refusal("draining");
      if (!store.health.isReady) throw new Refusal("store_unavailable");
      return { status: "ready" };
    },
  );
}

export function adminRoutes(app: FastifyInstance, { store, metrics }: ApiContext): void {
  app.get(
    "/metrics",
    documented("Prometheus metrics, for the admin key", { bytes: "text/plain" }),
    async (_, reply) => {
      const text = await metrics.render(await store.fleet.view());
      return reply.type(metrics.contentType).send(text);
    },
  );

  app.get(
    "/workers",
    documented("List the fleet, for the admin key", {
      query: pageQuery,
      response: workerInfo.array(),
    }),
    async (request, reply) => {
      const page = parse(pageQuery, request.query);
      return sendPage(reply, page, pageOf((await store.fleet.view()).workers, page));
    },
  );
}
