import { z } from "zod";
import { callState } from "./answers.ts";

export const pageQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  offset: z.coerce.number().int().min(0).default(0),
});
export type PageQuery = z.output<typeof pageQuery>;

/** Tags are filtered by further parameters, spelled `tags[key]=value`. */
export const sessionsQuery = pageQuery.extend({
  status: z.enum(["active", "all"]).default("active").describe("`all` adds deleted sessions."),
  query: z.string().optional().describe("Part of an id, a name or a tag's value."),
});

export const historyQuery = pageQuery.extend({
  session: z.string().optional(),
  idempotency_key: z.string().optional(),
  state: callState.optional(),
});

export const callQuery = z.strictObject({
  wait: z.coerce
    .number()
    .min(0)
    .max(3600)
    .default(0)
    .describe("Seconds to wait for the call to end."),
});

export const deleteExecutorQuery = z.strictObject({ close_tab: z.stringbool().default(true) });
