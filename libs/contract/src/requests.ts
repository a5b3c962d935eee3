import { z } from "zod";
import {
  DEFAULT_EXECUTOR,
  DEFAULT_TIMEOUT_SEC,
  MAX_COMPOSITE_TIMEOUT_SEC,
  MAX_TIMEOUT_SEC,
} from "./defaults.ts";
import { MAX_STEPS } from "./limits.ts";
import { EXECUTOR_NAME } from "./names.ts";
import { retryFields } from "./retries.ts";
import { browserOptions } from "./sessions.ts";
import { type Step, type StepInput, step } from "./steps.ts";

const MAX_QUEUE_TIMEOUT_SEC = 7 * 24 * 60 * 60;

const compositeTimeoutSec = z.number().min(1).max(MAX_COMPOSITE_TIMEOUT_SEC);

/** What every call accepts. */
export const callFields = z.strictObject({
  timeout_sec: z.number().min(1).max(MAX_TIMEOUT_SEC).default(DEFAULT_TIMEOUT_SEC),
  queue_timeout_sec: z.number().positive().max(MAX_QUEUE_TIMEOUT_SEC).optional(),
  if_generation: z.int().min(0).optional(),
  defer: z.boolean().default(false),
});
export type CallFields = z.output<typeof callFields>;

const throwaway = { browser: browserOptions.optional() };

const codeRequest = callFields.extend({
  code: z.string().min(1).describe("The body of an async function, in TypeScript or JavaScript."),
  args: z.unknown().optional().describe("Any JSON, in scope as `args`."),
  ...retryFields,
});

export const executeRequest = codeRequest.extend({
  executor: z
    .string()
    .regex(EXECUTOR_NAME, "must be 1 to 64 letters, digits, underscores or hyphens")
    .default(DEFAULT_EXECUTOR),
});
export const throwawayExecuteRequest = codeRequest.omit({ if_generation: true }).extend(throwaway);

export const replRequest = callFields
  .extend({ code: z.string().default(""), reset: z.boolean().default(false) })
  .refine(({ code, reset }) => reset || code !== "", {
    path: ["code"],
    error: "may be empty only with reset",
  });

const [firstAction, ...otherActions] = step.options.map((action) =>
  (action as z.ZodObject).safeExtend(callFields.shape),
);

/** One step, with the fields of a call beside its own. */
export const actionRequest = z.discriminatedUnion("action", [
  firstAction as z.ZodObject,
  ...otherActions,
]) as unknown as z.ZodType<Step & CallFields, StepInput & z.input<typeof callFields>>;

export const batchRequest = callFields.extend({
  // Cut first, so that a million steps are refused without each being looked at.
  steps: z.preprocess(
    (steps: StepInput[]) => (Array.isArray(steps) ? steps.slice(0, MAX_STEPS + 1) : steps),
    z.array(step).min(1).max(MAX_STEPS),
  ),
  timeout_sec: compositeTimeoutSec.default(DEFAULT_TIMEOUT_SEC),
});
export const throwawayBatchRequest = batchRequest.omit({ if_generation: true }).extend(throwaway);

const scriptRequest = callFields.extend({
  script: z.string().describe("A script in the .ad format."),
  path: z.string().max(1024).optional().describe("The script's name in reports."),
  variables: z.record(z.string(), z.string()).default({}),
  timeout_sec: compositeTimeoutSec.optional().describe("Defaults to the script's own timeout."),
});

export const replayRequest = scriptRequest
  .extend({ from: z.int().min(1).optional(), plan_digest: z.string().max(128).optional() })
  .refine(({ from, plan_digest }) => from === undefined || plan_digest !== undefined, {
    path: ["plan_digest"],
    error: "is required with from",
  });
export const throwawayReplayRequest = scriptRequest.omit({ if_generation: true }).extend(throwaway);
