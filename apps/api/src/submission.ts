import { type CallFields, defaultQueueTimeoutSec, Refusal, type Task } from "@onetake/contract";
import { fingerprint } from "@onetake/idempotency";
import { type CallRequest, mintId, type Refused, type StoredCall } from "@onetake/store";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { ApiContext } from "./context.ts";
import { overLimit } from "./errors.ts";
import { idempotencyKeyOf } from "./input.ts";
import { type Caller, hasEnded } from "./waiters.ts";

/** A retry may differ in these. */
const HOW_TO_WAIT = { queue_timeout_sec: undefined, defer: undefined };

/** A request for a call, checked and with its defaults filled in. */
export interface Submission {
  body: CallFields;
  task: Task;
  /** Absent from a throwaway call. */
  place?: { address: string; lane: string };
}

/** Claims the call or finds it, and answers in the way that this request asked for. */
export async function submit(
  context: ApiContext,
  request: FastifyRequest,
  reply: FastifyReply,
  submission: Submission,
): Promise<FastifyReply> {
  const { store, waiters, metrics } = context;
  const call = callRequest(request, submission);
  const caller: Caller = {
    id: call.id,
    tenant: call.tenant,
    isKeyed: call.key !== undefined,
    queueTimeoutMs: call.queueTimeoutMs,
    reply,
  };
  if (waiters.isDraining && !caller.isKeyed) throw new Refusal("draining");

  const seat = waiters.reserve(call.id, caller);
  try {
    const claim = await store.calls.claim(call);
    switch (claim.outcome) {
      case "created":
        if (claim.job) store.jobs.enqueue(claim.job);
        if (call.asynchronous)
          return accept(reply, { id: call.id, state: call.defer ? "deferred" : "queued" });
        return answer(context, reply, await waiters.endOf(call.id, caller, seat));
      case "attached":
        seat.dismiss();
        if (claim.replayed) {
          metrics.countReplay();
          reply.header("idempotent-replayed", "true");
        }
        if (call.asynchronous) return accept(reply, claim.call);
        if (hasEnded(claim.call)) return answer(context, reply, claim.call);
        return answer(context, reply, await waiters.endOf(claim.call.id, caller));
      case "refused":
        throw await explainRefusal(context, call, claim);
    }
  } finally {
    seat.dismiss();
  }
}

export function accept(reply: FastifyReply, { id, state }: StoredCall, status = 202): FastifyReply {
  return reply.code(status).header("location", `/calls/${id}`).send({ call_id: id, state });
}

/** Why an ended call has no answer to give. */
export function refusalOf(call: StoredCall): Refusal {
  return new Refusal(call.releasedBecause ?? "result_expired", { details: { call_id: call.id } });
}

export function claimRefusal({ limits }: ApiContext, { code, limit }: Refused): Refusal {
  return limit ? overLimit(code, limit, limits) : new Refusal(code);
}

function callRequest(
  { tenant, headers }: FastifyRequest,
  { body, task, place }: Submission,
): CallRequest {
  const { queue_timeout_sec, defer } = body;
  const asynchronous =
    defer || /(^|,)\s*respond-async\s*($|[,;])/i.test(String(headers.prefer ?? ""));
  return {
    id: mintId("call"),
    tenant,
    kind: task.kind,
    address: place?.address,
    lane: place?.lane,
    key: idempotencyKeyOf(headers),
    fingerprint: fingerprint(Object.assign({ kind: task.kind }, body, HOW_TO_WAIT)),
    task: JSON.stringify(task),
    timeoutMs: Math.round(body.timeout_sec * 1000),
    queueTimeoutMs: Math.ceil(
      (queue_timeout_sec ?? defaultQueueTimeoutSec(task.kind, asynchronous)) * 1000,
    ),
    ifGeneration: body.if_generation,
    asynchronous,
    defer,
    reset: task.kind === "repl" && task.reset,
    sdkRetry: Number(headers["x-stainless-retry-count"]) > 0,
  };
}

function answer(
  { waiters }: ApiContext,
  reply: FastifyReply,
  call: StoredCall | undefined,
): FastifyReply {
  if (!call) return reply.hijack();
  if (!call.answer) throw refusalOf(call);
  waiters.noteDelivery(call, reply);
  return reply.type("application/json; charset=utf-8").send(call.answer);
}

async function explainRefusal(
  context: ApiContext,
  call: CallRequest,
  refused: Refused,
): Promise<Refusal> {
  if (refused.code !== "too_many_executors") return claimRefusal(context, refused);
  const found = await context.store.sessions.find(call.tenant, call.address ?? "");
  return new Refusal(refused.code, {
    executors: found?.executors ?? [],
    hint: "Delete one that is no longer needed.",
  });
}
