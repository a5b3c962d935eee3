// A session's saved state is a set of tables, each an unordered set of JSON entries, cut into named
// parts so that a small change rewrites a small part. docs/stored-format.md describes it in full.

const SAVED_STATE_VERSION = 1;
export const MAX_PART_NAME_LENGTH = 4096;
export const MAX_PARTS = 20_000;

export type TablePath =
  | [kind: "cookies"]
  | [kind: "tabs"]
  | [kind: "local", origin: string]
  | [kind: "session", origin: string, tab: string]
  | [kind: "database", origin: string, database: string]
  | [kind: "records", origin: string, database: string, store: string];

export interface SavedCookie {
  name: string;
  value: string;
  domain: string;
  path: string;
  /** In seconds since 1970, or -1 for a session cookie. */
  expires: number;
  httpOnly: boolean;
  secure: boolean;
  sameSite?: "Strict" | "Lax" | "None";
  partitionKey?: string;
  _crHasCrossSiteAncestor?: boolean;
  priority?: "Low" | "Medium" | "High";
  sourceScheme?: "Unset" | "NonSecure" | "Secure";
  sourcePort?: number;
  /** Among cookies with paths of one length, the older has the lower number and is sent first. */
  order?: number;
}

export interface SavedTab {
  /** Names the tab's `session` tables. */
  id: string;
  position: number;
  url: string;
  /** Its page answered a form, so it must not be asked for again. */
  posted: boolean;
  active: boolean;
  owner?: string;
  /** Those that its URL holds, which the next browser must hide too. No other secret is saved. */
  secrets?: string[];
}

export type SavedItem = [name: string, value: string];

interface KeyPath {
  keyPath?: string;
  keyPathArray?: string[];
}

export interface SavedStore extends KeyPath {
  name: string;
  autoIncrement: boolean;
  /** The key that its generator gives next. */
  nextKey?: number;
  indexes: (KeyPath & { name: string; multiEntry: boolean; unique: boolean })[];
}

export interface SavedDatabase {
  version: number;
  stores: SavedStore[];
}

/** As Playwright spells a record: plain JSON where that loses nothing, else encoded. */
export interface SavedRecord {
  key?: unknown;
  keyEncoded?: unknown;
  value?: unknown;
  valueEncoded?: unknown;
}

export interface SavedTable {
  path: TablePath;
  entries: unknown[];
}

const PATH_LENGTHS = { cookies: 1, tabs: 1, local: 2, session: 3, database: 3, records: 4 };
const SHARED_BUCKETS = 64;
const OWN_BUCKET_LENGTH = 8192;
const PART_OVERHEAD_BYTES = 32;

/** Small entries share a few buckets. A large one gets its own, so that no neighbour rewrites it. */
export function bucketOf(entryJson: string): number {
  let fnv = 0x811c9dc5;
  for (let i = 0; i < entryJson.length; i++) {
    fnv = Math.imul(fnv ^ entryJson.charCodeAt(i), 0x01000193);
  }
  const hash = fnv >>> 8;
  return entryJson.length < OWN_BUCKET_LENGTH ? hash % SHARED_BUCKETS : SHARED_BUCKETS + hash;
}

export function partName(path: TablePath, bucket: number): string {
  return JSON.stringify([SAVED_STATE_VERSION, ...path, bucket]);
}

export function partBytes(entriesJson: Iterable<string>): Uint8Array {
  return new TextEncoder().encode(`[${[...entriesJson].join(",")}]`);
}

/** What a part counts against the limit: no less than it takes in the store, or in a message. */
export function partCost(name: string, length: number): number {
  return new TextEncoder().encode(JSON.stringify(name)).length + length + PART_OVERHEAD_BYTES;
}

export interface StateSize {
  /** The sum of its parts' costs. */
  bytes: number;
  parts: number;
}

/** The limit that this growth would pass. A state that is over one already may still change. */
export function limitPassed(
  size: StateSize,
  growth: StateSize,
  maxBytes: number,
): keyof StateSize | undefined {
  if (growth.bytes > 0 && size.bytes + growth.bytes > maxBytes) return "bytes";
  return growth.parts > 0 && size.parts + growth.parts > MAX_PARTS ? "parts" : undefined;
}

export function partsOfTables(tables: SavedTable[]): Map<string, Uint8Array> {
  const buckets = new Map<string, string[]>();
  for (const { path, entries } of tables) {
    for (const entry of entries) {
      const json = JSON.stringify(entry);
      const name = partName(path, bucketOf(json));
      if (!buckets.get(name)?.push(json)) buckets.set(name, [json]);
    }
  }
  return new Map([...buckets].map(([name, entries]) => [name, partBytes(entries)]));
}

/** Throws on a part that is damaged or of another version. Entries are not checked. */
export function readPart(name: string, bytes: Uint8Array): SavedTable {
  const [version, ...rest] = JSON.parse(name) as unknown[];
  if (version !== SAVED_STATE_VERSION) {
    throw new Error(`The saved state is not of version ${SAVED_STATE_VERSION}`);
  }
  const path = rest.slice(0, -1) as TablePath;
  const entries: unknown = JSON.parse(new TextDecoder().decode(bytes));
  const named = path.every((s) => typeof s === "string") && path.length === PATH_LENGTHS[path[0]];
  if (!named || !Array.isArray(entries)) throw new Error("A part of the saved state is damaged");
  return { path, entries };
}

/** All that is kept for one origin. */
export interface SavedOrigin {
  local: SavedItem[];
  /** By tab. */
  session: Map<string, SavedItem[]>;
  databases: Map<string, SavedDatabase>;
  /** By database, then by store. */
  records: Map<string, Map<string, SavedRecord[]>>;
}

export interface SavedState {
  cookies: SavedCookie[];
  tabs: SavedTab[];
  origins: Map<string, SavedOrigin>;
}

function obtain<Value>(map: Map<string, Value>, key: string, fresh: Value): Value {
  if (!map.has(key)) map.set(key, fresh);
  return map.get(key) as Value;
}

export function stateOfTables(tables: Iterable<SavedTable>): SavedState {
  const state: SavedState = { cookies: [], tabs: [], origins: new Map() };
  const listOf = (path: TablePath, entries: unknown[]): unknown[] => {
    if (path[0] === "cookies" || path[0] === "tabs") return state[path[0]];
    const fresh = { local: [], session: new Map(), databases: new Map(), records: new Map() };
    const origin = obtain<SavedOrigin>(state.origins, path[1], fresh);
    switch (path[0]) {
      case "local":
        return origin.local;
      case "session":
        return obtain(origin.session, path[2], []);
      case "records":
        return obtain(obtain(origin.records, path[2], new Map()), path[3], []);
      case "database":
        origin.databases.set(path[2], entries[0] as SavedDatabase);
        return [];
    }
  };
  for (const { path, entries } of tables) {
    const list = listOf(path, entries);
    for (const entry of entries) list.push(entry);
  }
  state.cookies.sort((a, b) => (a.order ?? 0) - (b.order ?? 0));
  state.tabs.sort((a, b) => a.position - b.position);
  return state;
}
