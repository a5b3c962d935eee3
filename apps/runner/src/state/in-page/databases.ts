import type { SavedDatabase, SavedRecord, SavedStore } from "@onetake/contract";
import type { Toolkit } from "./toolkit.ts";

export interface DatabaseRequest {
  /** A database at this version has only its `written` stores read. Any other is read whole. */
  known: [database: string, version: number][];
  written: [database: string, store: string][];
  maxBytes: number;
}

export interface StoreReading {
  schema: SavedStore;
  /** Each as JSON. Absent if the store is unchanged or too large. */
  records?: string[];
  tooLarge?: true;
  /** For each record that was left out, the class that cannot be exported, and the key. */
  unkeepable: [kind: string, key: unknown][];
}

export interface DatabaseReading {
  name: string;
  version: number;
  stores: StoreReading[];
}

export async function readDatabases(
  { known, written, maxBytes }: DatabaseRequest,
  { encode, settled }: Toolkit,
): Promise<DatabaseReading[]> {
  const BATCH_RECORDS = 256;
  const keyPathOf = ({ keyPath }: IDBObjectStore | IDBIndex): Partial<SavedStore> =>
    Array.isArray(keyPath) ? { keyPathArray: keyPath } : { keyPath: keyPath ?? undefined };

  const schemaOf = (store: IDBObjectStore): SavedStore => ({
    name: store.name,
    autoIncrement: store.autoIncrement,
    ...keyPathOf(store),
    indexes: [...store.indexNames].map((name) => {
      const index = store.index(name);
      return { name, ...keyPathOf(index), multiEntry: index.multiEntry, unique: index.unique };
    }),
  });

  const readStore = async (store: IDBObjectStore, whole: boolean): Promise<StoreReading> => {
    const reading: StoreReading = { schema: schemaOf(store), unkeepable: [] };
    // A database that was deleted and made again looks the same, but for its empty stores.
    if (!whole && (await settled(store.openKeyCursor()))) return reading;
    const records: string[] = [];
    // Blobs are read last: waiting for one would let the transaction end.
    const withBlobs: (() => Promise<void>)[] = [];
    let bytes = 0;
    for (let range: IDBKeyRange | null = null; ; ) {
      const [keys, values]: [IDBValidKey[], unknown[]] = await Promise.all([
        settled(store.getAllKeys(range, BATCH_RECORDS)),
        settled(store.getAll(range, BATCH_RECORDS)),
      ]);
      for (const [i, value] of values.entries()) {
        const key = encode(keys[i]);
        const { encoded, plain, blobs, unkeepable } = encode(value);
        if (unkeepable) {
          reading.unkeepable.push([unkeepable, key.encoded]);
          continue;
        }
        const record: SavedRecord = {
          ...(store.keyPath === null &&
            (key.plain ? { key: keys[i] } : { keyEncoded: key.encoded })),
          ...(plain ? { value } : { valueEncoded: encoded }),
        };
        const json = JSON.stringify(record);
        const position = records.push(json) - 1;
        bytes += blobs.reduce((sum, { size }) => sum + size, json.length);
        if (bytes > maxBytes) return { ...reading, tooLarge: true };
        if (blobs.length === 0) continue;
        withBlobs.push(async () => {
          await Promise.all(blobs.map((blob) => blob.read()));
          records[position] = JSON.stringify(record);
        });
      }
      if (keys.length < BATCH_RECORDS) break;
      range = IDBKeyRange.lowerBound(keys.at(-1), true);
    }
    await Promise.all(withBlobs.map((complete) => complete()));
    return { ...reading, records };
  };

  const readDatabase = async (name: string): Promise<DatabaseReading> => {
    const opening = indexedDB.open(name);
    // It was deleted since it was listed, and opening must not bring it back.
    opening.onupgradeneeded = () => opening.transaction?.abort();
    const database = await settled(opening);
    const { version, objectStoreNames } = database;
    const names = [...objectStoreNames];
    const transaction = names.length > 0 && database.transaction(names);
    // It closes when the transaction ends, and so holds up no upgrade of the page's.
    database.close();
    if (!transaction) return { name, version, stores: [] };
    const isKnown = known.some((entry) => entry[0] === name && entry[1] === version);
    const stores = names.map((store) => {
      const isWritten = written.some((entry) => entry[0] === name && entry[1] === store);
      return readStore(transaction.objectStore(store), !isKnown || isWritten);
    });
    return { name, version, stores: await Promise.all(stores) };
  };

  return Promise.all((await indexedDB.databases()).map(({ name = "" }) => readDatabase(name)));
}

export interface WholeDatabase extends SavedDatabase {
  name: string;
  /** Of each store, in the order of `stores`. */
  records: SavedRecord[][];
}

export async function writeDatabase(
  { name, version, stores, records }: WholeDatabase,
  { decode, settled }: Toolkit,
): Promise<void> {
  /** A key generator moves past the highest key that was ever put. */
  const advance = (store: IDBObjectStore, { keyPath }: SavedStore, lastKey: number): void => {
    const holder = keyPath
      ?.split(".")
      .reduceRight<unknown>((inner, s) => ({ [s]: inner }), lastKey);
    store.put(holder, holder ? undefined : lastKey);
    store.delete(lastKey);
  };

  const fill = (database: IDBDatabase, schema: SavedStore, position: number): void => {
    const { autoIncrement, nextKey = 1 } = schema;
    const keyPath = schema.keyPathArray ?? schema.keyPath;
    const store = database.createObjectStore(schema.name, { autoIncrement, keyPath });
    if (nextKey > 1) advance(store, schema, nextKey - 1);
    for (const index of schema.indexes) {
      store.createIndex(index.name, index.keyPathArray ?? index.keyPath ?? "", index);
    }
    for (const record of records[position] ?? []) {
      const value = "value" in record ? record.value : decode(record.valueEncoded);
      const key = "key" in record ? record.key : decode(record.keyEncoded);
      store.put(value, key as IDBValidKey | undefined);
    }
  };

  const opening = indexedDB.open(name, version);
  let cause: unknown;
  opening.onupgradeneeded = () => {
    const transaction = opening.transaction as IDBTransaction;
    transaction.onabort = () => {
      cause ??= transaction.error;
    };
    try {
      for (const [position, schema] of stores.entries()) fill(opening.result, schema, position);
    } catch (error) {
      cause = error;
      transaction.abort();
    }
  };
  const database = await settled(opening).catch((error) => Promise.reject(cause ?? error));
  database.close();
}
