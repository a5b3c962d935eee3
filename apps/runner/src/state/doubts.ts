import type { SavedDatabase, SavedItem, TablePath } from "@onetake/contract";
import { type DatabaseReading, readDatabases, type StoreReading } from "./in-page/databases.ts";
import { PARTING_PREFIX, readAllItems, readItems } from "./in-page/items.ts";
import { type Ledger, overLimit, subjectOf } from "./ledger.ts";
import type { Doubt } from "./readings.ts";
import type { StorageFrame } from "./storage-frame.ts";
import type { TabWatch } from "./tab-watch.ts";

export interface Surroundings {
  ledger: Ledger;
  /** Works in some frame of the origin, in the `writer` if it can, since others hear of a write late. */
  visit<T>(
    origin: string,
    writer: TabWatch | undefined,
    work: (frame: StorageFrame) => Promise<T>,
  ): Promise<T>;
  /** Takes the sessionStorage that a tab left behind at an origin. */
  parted(targetId: string, origin: string, items: SavedItem[]): void;
  /** The records that were left out of each store when it was last read. */
  omissions: Map<string, string>;
  /** By origin and name, the databases that stay as they were saved, since a store is too large. */
  oversized: Map<string, Map<string, Oversized>>;
}

export interface Oversized {
  version: number;
  store: string;
}

export function entriesOf(values: unknown[]): string[] {
  return values.map((value) => JSON.stringify(value));
}

/** Some items of an origin's localStorage, or all of it. */
export class LocalDoubt implements Doubt {
  readonly subject: string;
  readonly names = new Set<string>();
  whole = false;
  private readonly origin: string;
  private readonly writer: TabWatch | undefined;
  private readonly around: Surroundings;

  constructor(origin: string, writer: TabWatch | undefined, around: Surroundings) {
    this.subject = subjectOf(["local", origin]);
    this.origin = origin;
    this.writer = writer;
    this.around = around;
  }

  absorb(): void {
    this.whole = true;
  }

  async read(): Promise<void> {
    const { origin, writer, around } = this;
    if (!this.whole) {
      const names = [...this.names];
      const items = await around.visit(origin, writer, (frame) => frame.run(readItems, { names }));
      const table = around.ledger.table(["local", origin]);
      for (const [name, value] of items) table.setItem(name, value);
      return;
    }
    const { items, taken } = await around.visit(origin, writer, (frame) =>
      frame.run(readAllItems, { storage: "localStorage", take: PARTING_PREFIX }),
    );
    around.ledger.table(["local", origin]).replace(entriesOf(items));
    for (const [name, value] of taken) {
      around.parted(name.slice(PARTING_PREFIX.length), origin, JSON.parse(value));
    }
  }
}

/** Some stores of an origin's IndexedDB, or all of it. The list of its databases is always read. */
export class DatabaseDoubt implements Doubt {
  readonly subject: string;
  /** Each as the JSON of its database's name and its own. */
  readonly written = new Set<string>();
  whole = false;
  private readonly origin: string;
  private readonly writer: TabWatch;
  private readonly around: Surroundings;

  constructor(origin: string, writer: TabWatch, around: Surroundings) {
    this.subject = `IndexedDB at ${origin}`;
    this.origin = origin;
    this.writer = writer;
    this.around = around;
  }

  absorb(earlier: this): void {
    this.whole ||= earlier.whole;
    for (const store of earlier.written) this.written.add(store);
  }

  async read(): Promise<void> {
    const { origin } = this;
    const { ledger } = this.around;
    const readings = await this.around.visit(origin, this.writer, (frame) => this.readIn(frame));
    const oversized = this.takeOversized(readings);
    const present = new Set<string>();
    for (const { name, version, stores } of readings) {
      if (oversized.has(name)) continue;
      const schema: SavedDatabase = { version, stores: stores.map((store) => store.schema) };
      ledger.table(["database", origin, name]).replace(entriesOf([schema]));
      present.add(JSON.stringify([name]));
      for (const store of stores) {
        this.takeStore(name, store);
        present.add(JSON.stringify([name, store.schema.name]));
      }
    }
    for (const table of [...ledger.under("database", origin), ...ledger.under("records", origin)]) {
      if (oversized.has(table.path[2] as string)) continue;
      if (!present.has(JSON.stringify(table.path.slice(2)))) table.replace([]);
    }
  }

  private async readIn(frame: StorageFrame): Promise<DatabaseReading[]> {
    const { ledger } = this.around;
    const known = new Map<string, SavedDatabase>();
    for (const table of ledger.under("database", this.origin)) {
      for (const entry of table.entries()) known.set(table.path[2] as string, JSON.parse(entry));
    }
    const versions = new Map([...known].map(([name, { version }]) => [name, version]));
    for (const [name, { version, store }] of this.around.oversized.get(this.origin) ?? []) {
      // Only a write to that store can make it fit, and the others are then out of date too.
      if (this.wasWritten(name, store)) versions.delete(name);
      else versions.set(name, version);
    }
    const readings = await frame.run(readDatabases, {
      known: this.whole ? [] : [...versions],
      written: [...this.written].map((store) => JSON.parse(store)),
      maxBytes: ledger.maxBytes,
    });
    for (const { name, stores } of readings) {
      for (const { schema, records } of stores.filter((store) => store.schema.autoIncrement)) {
        schema.nextKey = records
          ? await frame.nextKey(name, schema.name)
          : known.get(name)?.stores.find((store) => store.name === schema.name)?.nextKey;
      }
    }
    return readings;
  }

  private takeOversized(readings: DatabaseReading[]): Map<string, Oversized> {
    const { origin, around } = this;
    const oversized = new Map<string, Oversized>();
    for (const { name, version, stores } of readings) {
      if (stores.every(({ records }) => records)) continue;
      const before = around.oversized.get(origin)?.get(name);
      const store = stores.find(({ tooLarge }) => tooLarge)?.schema.name ?? before?.store;
      if (store === undefined) continue;
      oversized.set(name, { version, store });
      const wasWritten = stores.some(({ schema }) => this.wasWritten(name, schema.name));
      if (!wasWritten && before?.version === version) continue;
      const subject = subjectOf(["database", origin, name]);
      around.ledger.cannotKeep(`${subject}, ${overLimit(around.ledger.maxBytes)}`);
    }
    if (oversized.size > 0) around.oversized.set(origin, oversized);
    else around.oversized.delete(origin);
    return oversized;
  }

  private takeStore(database: string, { schema, records, unkeepable }: StoreReading): void {
    if (!records) return;
    const { ledger, omissions } = this.around;
    const path: TablePath = ["records", this.origin, database, schema.name];
    const changed = ledger.table(path).replace(records);

    const key = JSON.stringify(path);
    const omitted = JSON.stringify(unkeepable);
    // A write that changed nothing that we can see was to something that we cannot.
    const wasWritten = this.wasWritten(database, schema.name);
    const isNews = omissions.get(key) !== omitted || (wasWritten && !changed);
    if (unkeepable.length > 0) omissions.set(key, omitted);
    else omissions.delete(key);
    if (!isNews) return;
    for (const [kind] of unkeepable) {
      ledger.cannotKeep(`a record with a ${kind} in ${subjectOf(path)}`);
    }
  }

  private wasWritten(database: string, store: string): boolean {
    return this.written.has(JSON.stringify([database, store]));
  }
}
