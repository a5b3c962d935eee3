import { z } from "zod";
import { partsOfTables, readPart, type SavedOrigin, stateOfTables } from "./saved-state.ts";
import { tablesOfStorageState } from "./storage-state-tables.ts";

/** The last second of the year 9999. A later `expires` was written in milliseconds. */
const MAX_EXPIRES_SEC = 253_402_300_799;

const cookie = z.object({
  name: z.string(),
  value: z.string(),
  domain: z.string().min(1),
  path: z.string(),
  expires: z.number().max(MAX_EXPIRES_SEC, "must be in seconds since 1970, or -1").default(-1),
  httpOnly: z.boolean().default(false),
  secure: z.boolean().default(false),
  sameSite: z.enum(["Strict", "Lax", "None"]).optional(),
  partitionKey: z.string().optional(),
  _crHasCrossSiteAncestor: z.boolean().optional(),
});

const storageName = z.string().max(256);
const keyPath = { keyPath: z.string().optional(), keyPathArray: z.array(z.string()).optional() };

const store = z.object({
  name: storageName,
  autoIncrement: z.boolean(),
  ...keyPath,
  indexes: z.array(
    z.object({ name: z.string(), ...keyPath, multiEntry: z.boolean(), unique: z.boolean() }),
  ),
  records: z.array(
    z.strictObject({
      key: z.unknown().optional(),
      keyEncoded: z.unknown().optional(),
      value: z.unknown().optional(),
      valueEncoded: z.unknown().optional(),
    }),
  ),
});

const database = z.object({ name: storageName, version: z.int().min(1), stores: z.array(store) });

const origin = z.strictObject({
  origin: z.url({ protocol: /^https?$/, error: "must be an http:// or https:// origin" }).max(512),
  localStorage: z.array(z.object({ name: z.string(), value: z.string() })).default([]),
  indexedDB: z.array(database).optional(),
});

/** Playwright's `storageState` JSON. */
export const storageState = z.strictObject({
  cookies: z.array(cookie).default([]),
  origins: z.array(origin).default([]),
});
export type StorageState = z.output<typeof storageState>;

export function partsOfStorageState(state: StorageState): Map<string, Uint8Array> {
  return partsOfTables(tablesOfStorageState(state));
}

/** What a page may have stored is not bound by the limits on what a caller may send. */
const exportedOrigin = origin.extend({
  indexedDB: z
    .array(
      database.extend({ name: z.string(), stores: z.array(store.extend({ name: z.string() })) }),
    )
    .optional(),
});

function originOf(url: string, { local, databases, records }: SavedOrigin): unknown {
  const indexedDB = [...databases].map(([name, { version, stores }]) => ({
    name,
    version,
    stores: stores.map((schema) => ({
      ...schema,
      records: records.get(name)?.get(schema.name) ?? [],
    })),
  }));
  return {
    origin: url,
    localStorage: local.map(([name, value]) => ({ name, value })).sort(by((item) => item.name)),
    ...(indexedDB.length > 0 && { indexedDB: indexedDB.sort(by((found) => found.name)) }),
  };
}

function by<Entry>(textOf: (entry: Entry) => string): (a: Entry, b: Entry) => number {
  return (a, b) => Number(textOf(a) > textOf(b)) - Number(textOf(a) < textOf(b));
}

/**
 * Leaves out what Playwright's format has no place for: tabs and sessionStorage.
 * Parts come out of a sandbox, so this checks them, and throws if one is damaged.
 */
export function storageStateOfParts(parts: Map<string, Uint8Array>): StorageState {
  const state = stateOfTables([...parts].map(([name, bytes]) => readPart(name, bytes)));
  return {
    cookies: state.cookies.map((saved) => cookie.parse({ sameSite: "Lax", ...saved })),
    origins: [...state.origins]
      .filter(([, saved]) => saved.local.length + saved.databases.size > 0)
      .map(([url, saved]) => exportedOrigin.parse(originOf(url, saved)))
      .sort(by((found) => found.origin)),
  };
}
