import { z } from "zod";

const cookie = z.looseObject({
  name: z.string(),
  value: z.string(),
  domain: z.string(),
  path: z.string(),
  expires: z.number().optional(),
  httpOnly: z.boolean().optional(),
  secure: z.boolean().optional(),
  sameSite: z.enum(["Strict", "Lax", "None"]).optional(),
});

const origin = z.looseObject({
  origin: z.url(),
  localStorage: z.array(z.object({ name: z.string(), value: z.string() })).default([]),
  indexedDB: z.array(z.unknown()).optional(),
});

/** Playwright's `storageState` JSON. */
export const storageState = z.strictObject({
  cookies: z.array(cookie).default([]),
  origins: z.array(origin).default([]),
});
export type StorageState = z.output<typeof storageState>;
