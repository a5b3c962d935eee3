import { z } from "zod";
import {
  isPartitioned,
  partsOfTables,
  readPart,
  type SavedArea,
  type SavedTable,
  stateOfTables,
} from "./saved-state.ts";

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

function lastOfEach<Entry>(entries: Entry[], identify: (entry: Entry) => unknown): Entry[] {
  return [...new Map(entries.map((entry) => [JSON.stringify(identify(entry)), entry])).values()];
}

/** Where a cookie, an item or a database is given twice, the later wins, as it would in a browser. */
export function tablesOfStorageState(state: StorageState): SavedTable[] {
  const cookies = lastOfEach(state.cookies, (c) => [c.name, c.domain, c.path, c.partitionKey]);
  const tables: SavedTable[] = [{ path: ["cookies"], entries: cookies }];
  const origins = state.origins.map((given) => ({ ...given, area: new URL(given.origin).origin }));

  const items = origins.flatMap(({ area, localStorage }) =>
    localStorage.map((item) => ({ area, ...item })),
  );
  for (const { area, name, value } of lastOfEach(items, (item) => [item.area, item.name])) {
    tables.push({ path: ["local", area], entries: [[name, value]] });
  }

  const databases = origins.flatMap(({ area, indexedDB = [] }) =>
    indexedDB.map((given) => ({ area, ...given })),
  );
  for (const { area, name, version, stores } of lastOfEach(databases, (d) => [d.area, d.name])) {
    const schemas = stores.map(({ records, ...schema }) => schema);
    tables.push({ path: ["database", area, name], entries: [{ version, stores: schemas }] });
    for (const { name: storeName, records } of stores) {
      tables.push({ path: ["records", area, name, storeName], entries: records });
    }
  }
  return tables;
}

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

function originOf(area: string, { local, databases, records }: SavedArea): unknown {
  const indexedDB = [...databases].map(([name, { version, stores }]) => ({
    name,
    version,
    stores: stores.map((schema) => ({
      ...schema,
      records: records.get(name)?.get(schema.name) ?? [],
    })),
  }));
  return {
    origin: area,
    localStorage: local.map(([name, value]) => ({ name, value })).sort(by((item) => item.name)),
    ...(indexedDB.length > 0 && { indexedDB: indexedDB.sort(by((found) => found.name)) }),
  };
}

function by<Entry>(textOf: (entry: Entry) => string): (a: Entry, b: Entry) => number {
  return (a, b) => Number(textOf(a) > textOf(b)) - Number(textOf(a) < textOf(b));
}

/**
 * Leaves out what Playwright's format has no place for: tabs, sessionStorage and partitioned storage.
 * Parts come out of a sandbox, so this checks them, and throws if one is damaged.
 */
export function storageStateOfParts(parts: Map<string, Uint8Array>): StorageState {
  const state = stateOfTables([...parts].map(([name, bytes]) => readPart(name, bytes)));
  return {
    cookies: state.cookies
      .map((saved) => cookie.parse({ sameSite: "Lax", ...saved }))
      .sort(by((found) => `${found.domain} ${found.name} ${found.path}`)),
    origins: [...state.areas]
      .filter(([area, saved]) => !isPartitioned(area) && saved.local.length + saved.databases.size)
      .map(([area, saved]) => exportedOrigin.parse(originOf(area, saved)))
      .sort(by((found) => found.origin)),
  };
}
