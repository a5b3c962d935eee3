// Apart from the schemas, so that a sandbox can use it without loading zod.
import type { SavedTable } from "./saved-state.ts";
import type { StorageState } from "./storage-state.ts";

function lastOfEach<Entry>(entries: Entry[], identify: (entry: Entry) => unknown): Entry[] {
  return [...new Map(entries.map((entry) => [JSON.stringify(identify(entry)), entry])).values()];
}

/** Where a cookie, an item or a database is given twice, the later wins, as it would in a browser. */
export function tablesOfStorageState(state: StorageState): SavedTable[] {
  const cookies = lastOfEach(state.cookies, (c) => [c.name, c.domain, c.path, c.partitionKey]);
  const tables: SavedTable[] = [
    { path: ["cookies"], entries: cookies.map((cookie, order) => ({ ...cookie, order })) },
  ];
  const origins = state.origins.map((given) => ({
    ...given,
    origin: new URL(given.origin).origin,
  }));

  const items = origins.flatMap(({ origin, localStorage }) =>
    localStorage.map((item) => ({ origin, ...item })),
  );
  for (const { origin, name, value } of lastOfEach(items, (item) => [item.origin, item.name])) {
    tables.push({ path: ["local", origin], entries: [[name, value]] });
  }

  const databases = origins.flatMap(({ origin, indexedDB = [] }) =>
    indexedDB.map((given) => ({ origin, ...given })),
  );
  for (const { origin, name, version, stores } of lastOfEach(databases, (d) => [
    d.origin,
    d.name,
  ])) {
    const schemas = stores.map(({ records, ...schema }) => schema);
    tables.push({ path: ["database", origin, name], entries: [{ version, stores: schemas }] });
    for (const { name: storeName, records } of stores) {
      tables.push({ path: ["records", origin, name, storeName], entries: records });
    }
  }
  return tables;
}
