import { z } from "zod";
import { DEFAULT_STEP_TIMEOUT_MS } from "./defaults.ts";
import { retryFields } from "./retries.ts";

const common = { ...retryFields, timeout_ms: z.int().min(1).default(DEFAULT_STEP_TIMEOUT_MS) };

export const step = z.discriminatedUnion("action", [
  z.strictObject({ action: z.literal("goto"), url: z.url(), ...common }),
]);
export type StepInput = z.input<typeof step>;
export type Step = z.output<typeof step>;

/** A step as a sandbox gets it, with the name and line under which it is reported. */
export interface PlannedStep {
  name: string;
  line?: number;
  step: Step;
}
