import {
  limitPassed,
  limitSetting,
  MAX_PART_NAME_LENGTH,
  MAX_PARTS,
  partName,
  type SavedTable,
  type StateSize,
  type TablePath,
} from "@onetake/contract";
import { type Emit, isEmpty, noChanges } from "./changes.ts";
import { Table } from "./table.ts";

const MAX_PHRASES = 20;
const MAX_PHRASE_LENGTH = 1024;

/** Tables that are sent together or not at all. */
interface Unit {
  subject: string;
  tables: Table[];
  growth: StateSize;
}

/** The browser's state as it was last read. Sends the worker what differs from the store's copy. */
export class Ledger {
  readonly maxBytes: number;
  private readonly emit: Emit;
  private readonly tables = new Map<string, Table>();
  /** Those that may differ from what was sent, held back or not. */
  private readonly unsent = new Set<Table>();
  private readonly changedSinceFlush = new Set<Table>();
  private readonly unsaved = new Set<string>();
  private readonly sent: StateSize = { bytes: 0, parts: 0 };

  constructor(maxBytes: number, emit: Emit) {
    this.maxBytes = maxBytes;
    this.emit = emit;
  }

  /** Takes these as what the store holds. */
  load(saved: SavedTable[]): void {
    const entries = new Map<Table, unknown[][]>();
    for (const part of saved) {
      const table = this.table(part.path);
      if (!entries.get(table)?.push(part.entries)) entries.set(table, [part.entries]);
    }
    for (const [table, parts] of entries) {
      table.replace(parts.flat().map((entry) => JSON.stringify(entry)));
      this.markSent(table);
    }
    this.changedSinceFlush.clear();
  }

  /** Use it at once: an empty table is forgotten at the next flush. */
  table(path: TablePath): Table {
    const key = JSON.stringify(path);
    let table = this.tables.get(key);
    if (!table) {
      table = new Table(path, (changed) => {
        this.unsent.add(changed);
        this.changedSinceFlush.add(changed);
      });
      this.tables.set(key, table);
      this.unsent.add(table);
    }
    return table;
  }

  /** The tables whose paths begin so. */
  under(...prefix: string[]): Table[] {
    return [...this.tables.values()].filter(({ path }) => prefix.every((s, i) => path[i] === s));
  }

  /** Names something that changed and cannot be kept. */
  cannotKeep(phrase: string): void {
    if (this.unsaved.size < MAX_PHRASES) this.unsaved.add(phrase.slice(0, MAX_PHRASE_LENGTH));
  }

  /** What does not fit is held back, and sent by a later flush if room is made. */
  flush(): void {
    const changes = noChanges();
    const chunks: Uint8Array[] = [];
    for (const { subject, tables, growth } of this.unsentUnits()) {
      const obstacle = this.obstacleTo(tables, growth);
      if (obstacle) {
        const isNews = tables.some((table) => this.changedSinceFlush.has(table));
        if (isNews) this.cannotKeep(`${subject}, ${obstacle}`);
        continue;
      }
      for (const table of tables) {
        for (const [name, bytes] of table.changedParts()) {
          if (bytes) {
            changes.parts.push({ name, size: bytes.length });
            chunks.push(bytes);
          } else changes.removedParts.push(name);
        }
        this.markSent(table);
      }
    }
    changes.unsaved = [...this.unsaved];
    this.unsaved.clear();
    this.changedSinceFlush.clear();
    if (!isEmpty(changes)) this.emit(changes, Buffer.concat(chunks));
  }

  private obstacleTo(tables: Table[], growth: StateSize): string | undefined {
    const limit = limitPassed(this.sent, growth, this.maxBytes);
    if (limit === "bytes") return overLimit(this.maxBytes);
    if (limit === "parts")
      return `which takes the saved state over its limit of ${MAX_PARTS} parts`;
    const nameLength = ({ path }: Table): number => partName(path, 2 ** 32).length;
    const unnameable = tables.some((table) => nameLength(table) > MAX_PART_NAME_LENGTH);
    return unnameable ? "whose name is too long" : undefined;
  }

  /** A database is sent whole or not at all. The smallest go first, so that a login always fits. */
  private unsentUnits(): Unit[] {
    const units = new Map<string, Unit>();
    for (const table of this.unsent) {
      if (!table.differs) {
        this.markSent(table);
        continue;
      }
      const subject = subjectOf(table.path);
      const unit = units.get(subject) ?? { subject, tables: [], growth: { bytes: 0, parts: 0 } };
      unit.tables.push(table);
      grow(unit.growth, table.growth);
      units.set(subject, unit);
    }
    return [...units.values()].sort((a, b) => a.growth.bytes - b.growth.bytes);
  }

  private markSent(table: Table): void {
    grow(this.sent, table.growth);
    table.markSent();
    this.unsent.delete(table);
    if (table.empty) this.tables.delete(JSON.stringify(table.path));
  }
}

function grow(size: StateSize, growth: StateSize): void {
  size.bytes += growth.bytes;
  size.parts += growth.parts;
}

export function overLimit(maxBytes: number): string {
  return `which takes the saved state over its limit of ${maxBytes} bytes (${limitSetting("stateBytes")})`;
}

/** What a user calls the thing that a table is, or is part of. */
export function subjectOf(path: TablePath): string {
  switch (path[0]) {
    case "cookies":
      return "the cookie jar";
    case "tabs":
      return "the list of tabs";
    case "local":
    case "session":
      return `${path[0]}Storage at ${path[1]}`;
    case "database":
    case "records":
      return `the IndexedDB database ${JSON.stringify(path[2])} at ${path[1]}`;
  }
}
