import {
  acceptedCall,
  callQuery,
  callStatus,
  historyEntry,
  historyQuery,
  Refusal,
  sessionAddress,
} from "@onetake/contract";
import type { StoredCall } from "@onetake/store";
import type { FastifyInstance, FastifyReply } from "fastify";
import type { ApiContext } from "../context.ts";
import { callIdOf, idempotencyKeyOf, parse } from "../input.ts";
import { documented } from "../openapi.ts";
import { sendPage } from "../pagination.ts";
import { accept, refusalOf } from "../submission.ts";
import { hasEnded } from "../waiters.ts";

/** A cancel answers once the code is dead, unless that takes longer than this. */
const CANCEL_WAIT_MS = 3000;

export function callRoutes(app: FastifyInstance, { store, waiters }: ApiContext): void {
  function sendStatus(reply: FastifyReply, call: StoredCall): FastifyReply {
    const status = { call_id: call.id, state: call.state };
    if (!call.answer)
      return reply.send({ ...status, error: hasEnded(call) ? refusalOf(call).body : undefined });
    waiters.noteDelivery(call, reply);
    const head = Buffer.from(`${JSON.stringify(status).slice(0, -1)},"response":`);
    return reply
      .type("application/json; charset=utf-8")
      .send(Buffer.concat([head, call.answer, Buffer.from("}")]));
  }

  app.get(
    "/calls",
    documented("List calls, newest first", { query: historyQuery, response: historyEntry.array() }),
    async (request, reply) => {
      // An empty session is no session's name, and must not turn into all of them.
      const given = Object.entries(request.query as object).filter(
        ([name, value]) => value !== "" || name === "session",
      );
      const { session, idempotency_key, state, ...page } = parse(
        historyQuery,
        Object.fromEntries(given),
      );
      const filter = {
        session: session === undefined ? undefined : sessionAddress(session),
        idempotency_key: idempotencyKeyOf({ "idempotency-key": idempotency_key }),
        state,
      };
      return sendPage(reply, page, await store.calls.history(request.tenant, filter, page));
    },
  );

  app.get(
    "/calls/:call",
    documented("Get a call, and its answer once it has one", {
      query: callQuery,
      response: callStatus,
    }),
    async (request, reply) => {
      const { wait } = parse(callQuery, request.query);
      return sendStatus(
        reply,
        await waiters.watch(request.tenant, callIdOf(request), wait * 1000, reply),
      );
    },
  );

  app.post(
    "/calls/:call/start",
    documented("Queue a deferred call", { response: acceptedCall, status: 202 }),
    async (request, reply) => {
      const id = callIdOf(request);
      const start = await store.calls.queueIfDeferred(request.tenant, id);
      switch (start.outcome) {
        case "not_found":
          throw new Refusal("call_not_found");
        case "released":
          throw new Refusal("call_released", { details: { because: start.because } });
        case "already":
          return accept(reply, { id, state: start.state }, 200);
        case "queued":
          if (start.job) store.jobs.enqueue(start.job);
          return accept(reply, { id, state: start.state });
      }
    },
  );

  app.post(
    "/calls/:call/cancel",
    documented("Cancel a call", { response: callStatus }),
    async (request, reply) => {
      const id = callIdOf(request);
      await store.calls.cancel(request.tenant, id);
      return sendStatus(reply, await waiters.watch(request.tenant, id, CANCEL_WAIT_MS, reply));
    },
  );

  app.delete(
    "/calls/:call",
    documented("Drop a call's answer and files; its key stays used", { status: 204 }),
    async (request, reply) => {
      const { outcome, state } = await store.calls.dropIfEnded(request.tenant, callIdOf(request));
      if (outcome === "not_found") throw new Refusal("call_not_found");
      if (outcome === "pending")
        throw new Refusal("call_pending", {
          dispatched: "unknown",
          hint: "Cancel it first.",
          details: { state },
        });
      return reply.code(204).send();
    },
  );
}
