import { z } from "zod";
import { MAX_TIMEOUT_SEC, RETRY_DEFAULTS } from "./defaults.ts";
import { MAX_RETRIES } from "./limits.ts";

export const retryFields = {
  retries: z.int().min(0).max(MAX_RETRIES).default(RETRY_DEFAULTS.retries),
  retry_delay_ms: z
    .int()
    .min(0)
    .max(MAX_TIMEOUT_SEC * 1000)
    .default(RETRY_DEFAULTS.retry_delay_ms),
};

export const attempt = z.object({
  success: z.boolean(),
  error: z.string().optional(),
  duration_ms: z.number(),
});
export type Attempt = z.output<typeof attempt>;
