import { z } from "zod";
import { CALL_KINDS } from "./defaults.ts";
import { CALL_FAILURE_CODES, STEP_FAILURE_CODES } from "./failures.ts";
import { type ErrorBody, REFUSALS, type RefusalCode } from "./refusals.ts";
import { attempt } from "./retries.ts";

const dispatched = z.enum(["no", "yes", "unknown"]);
const failureCode = z.enum([...CALL_FAILURE_CODES, ...STEP_FAILURE_CODES]);
const durability = z.enum(["none", "saved", "queued", "unsaved", "unknown"]);
export type Durability = z.output<typeof durability>;

export const errorBody = z.object({
  code: z.enum(Object.keys(REFUSALS) as RefusalCode[]),
  message: z.string(),
  dispatched,
  hint: z.string().optional(),
  details: z.record(z.string(), z.unknown()).optional(),
  executors: z.array(z.unknown()).optional(),
}) satisfies z.ZodType<ErrorBody>;

export const failure = z.object({
  error: z.string(),
  error_code: failureCode,
  dispatched,
  hint: z.string().optional(),
});

export const storedFile = z.object({ name: z.string(), size: z.int(), url: z.string() });
export type StoredFile = z.output<typeof storedFile>;

export const droppedFile = z.object({ name: z.string(), reason: z.string() });
export type DroppedFile = z.output<typeof droppedFile>;

/** What every 200 of a call holds. */
const callAnswer = failure.partial().extend({
  success: z.boolean(),
  call_id: z.string(),
  queued_ms: z.number(),
  duration_ms: z.number(),
  session_id: z.string().optional(),
  generation: z.int().optional(),
  durability: durability.optional(),
  warning: z.string().optional(),
  restored: z.literal(true).optional(),
  files: z.array(storedFile).optional(),
  files_dropped: z.array(droppedFile).optional(),
});
export type CallAnswer = z.output<typeof callAnswer>;

export const executeFields = z.object({
  stdout: z.string(),
  stderr: z.string(),
  output_truncated: z.literal(true).optional(),
  attempts: z.array(attempt),
  tab: z.object({ target_id: z.string(), created: z.boolean() }).optional(),
});
export const executeAnswer = callAnswer.extend({ ...executeFields.shape, result: z.unknown() });
export type ExecuteAnswer = z.output<typeof executeAnswer>;

const replContent = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("text"),
    channel: z.enum(["write", "stdout", "stderr"]),
    text: z.string(),
  }),
  z.object({ type: z.literal("image"), mime_type: z.string(), data_b64: z.string() }),
]);
export type ReplContent = z.output<typeof replContent>;

export const replFields = z.object({
  repl_id: z.string().optional(),
  content: z.array(replContent),
  content_truncated: z.boolean(),
  stack: z.string().optional(),
  repl_terminated: z.literal(true).optional(),
});
export const replAnswer = callAnswer.extend({
  ...replFields.shape,
  result: z.unknown().optional(),
});
export type ReplAnswer = z.output<typeof replAnswer>;

export const actionAnswer = callAnswer.extend({
  data: z.unknown().optional(),
  attempts: z.array(attempt),
});
export type ActionAnswer = z.output<typeof actionAnswer>;

const stepResult = z.object({
  step: z.int(),
  action: z.string(),
  data: z.unknown().optional(),
  attempts: z.array(attempt),
  duration_ms: z.number(),
});
export type StepResult = z.output<typeof stepResult>;

export const batchAnswer = callAnswer.extend({
  total: z.int(),
  executed: z.int(),
  results: z.array(stepResult),
  failed_step: z
    .object({
      step: z.int(),
      action: z.string(),
      dispatched,
      line: z.int().optional(),
      attempts: z.array(attempt).optional(),
    })
    .optional(),
});
export type BatchAnswer = z.output<typeof batchAnswer>;

export const replayAnswer = batchAnswer.extend({
  plan_digest: z.string(),
  divergence: z
    .object({
      source: z.object({ path: z.string(), line: z.int() }),
      hint: z.string(),
      snapshot: z.string().optional(),
      resume: z.object({
        from: z.int(),
        alternate_from: z.int(),
        plan_digest: z.string(),
        generation: z.int().optional(),
      }),
    })
    .optional(),
});
export type ReplayAnswer = z.output<typeof replayAnswer>;

export const callState = z.enum(["deferred", "queued", "running", "settled", "released"]);
export type CallState = z.output<typeof callState>;

export const acceptedCall = z.object({ call_id: z.string(), state: callState });
export type AcceptedCall = z.output<typeof acceptedCall>;

export const callStatus = acceptedCall.extend({
  response: callAnswer.loose().optional(),
  error: errorBody.optional(),
});
export type CallStatus = z.output<typeof callStatus>;

/** What history keeps of an answer. */
const callSummary = callAnswer
  .pick({
    success: true,
    error: true,
    error_code: true,
    dispatched: true,
    durability: true,
    queued_ms: true,
    duration_ms: true,
  })
  .extend({ attempts: z.array(attempt.extend({ step: z.int().optional() })) });
export type CallSummary = z.output<typeof callSummary>;

export const historyEntry = acceptedCall.extend({
  kind: z.enum(CALL_KINDS),
  created_at: z.string(),
  session_id: z.string().optional(),
  session_name: z.string().optional(),
  executor: z.string().optional(),
  idempotency_key: z.string().optional(),
  asynchronous: z.boolean(),
  replays: z.int().describe("How often a repeat of the request was given this call."),
  released_because: errorBody.shape.code.optional(),
  ...callSummary.partial().shape,
});
export type HistoryEntry = z.output<typeof historyEntry>;

export const workerInfo = z.object({
  worker_id: z.string(),
  host: z.string(),
  pid: z.int(),
  state: z.enum(["ready", "draining"]),
  slots: z.int(),
  sessions: z.int(),
  running_calls: z.int(),
  started_at: z.string(),
  last_seen_at: z.string(),
});
export type WorkerInfo = z.output<typeof workerInfo>;
