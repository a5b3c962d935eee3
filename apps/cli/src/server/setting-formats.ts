// How the text of a setting is read. Each message continues a sentence that begins with its name.
import type { ApiKey } from "@onetake/api";
import type { Address } from "@onetake/store";
import { z } from "zod";

const MIN_KEY_CHARS = 16;

export function wholeNumber(min: number, max = Number.MAX_SAFE_INTEGER): z.ZodType<number, string> {
  const error = `must be a whole number ${max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`}`;
  return z
    .string()
    .regex(/^\d+$/, error)
    .transform(Number)
    .pipe(z.number({ error }).min(min, error).max(max, error));
}

export function listOf<Item>(item: z.ZodType<Item, string>): z.ZodType<Item[], string> {
  return z
    .string()
    .transform((text) =>
      text
        .split(",")
        .map((each) => each.trim())
        .filter(Boolean),
    )
    .pipe(z.array(item));
}

const KEY = `[\\x21-\\x7e]{${MIN_KEY_CHARS},}`;

export const apiKey = z
  .string()
  .regex(
    new RegExp(`^[A-Za-z0-9._-]{1,64}:${KEY}$`),
    `must be tenant:key,tenant:key, with tenants of letters, digits and ._- and keys of ${MIN_KEY_CHARS} characters or more`,
  )
  .transform(
    (pair): ApiKey => ({
      tenant: pair.slice(0, pair.indexOf(":")),
      key: pair.slice(pair.indexOf(":") + 1),
    }),
  );

export const adminKey = z
  .string()
  .regex(new RegExp(`^${KEY}$`), `must have ${MIN_KEY_CHARS} characters or more, and no space`);

export const prefix = z.string().regex(/^[\w.-]{1,64}$/, "must be letters, digits and ._-");

export const address = z
  .string()
  .regex(/^\S+:\d{1,5}$/, "must be host:port,host:port")
  .transform(
    (text): Address => ({
      host: text.slice(0, text.lastIndexOf(":")).replace(/^\[|\]$/g, ""),
      port: Number(text.slice(text.lastIndexOf(":") + 1)),
    }),
  );

export const redisUrl = z
  .string()
  .refine(
    (url) =>
      URL.canParse(url) &&
      /^rediss?:\/\/[^/]+(\/\d*)?$/.test(url) &&
      !/%(?![0-9a-f]{2})/i.test(url),
    "must be redis://[user:password@]host[:port][/database], or the same with rediss://",
  );
