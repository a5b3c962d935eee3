import { bucketOf, partBytes, partName, type TablePath } from "@onetake/contract";

/** What a message spends on a part beside its name and its entries. */
const PART_OVERHEAD_BYTES = 40;

/** One table of the saved state, as entries in JSON, and how it differs from what was last sent. */
export class Table {
  readonly path: TablePath;
  /** Its size when it was last sent. */
  sentBytes = 0;
  private readonly onChange: (table: Table) => void;
  private readonly bucketsByEntry = new Map<string, number>();
  private readonly buckets = new Map<number, Set<string>>();
  /** Entries added or removed since it was last sent. One that was put back is not here. */
  private readonly differences = new Map<string, number>();
  /** For a Web Storage table, each item's entry by the item's name. */
  private items: Map<string, string> | undefined;
  private entryBytes = 0;

  constructor(path: TablePath, onChange: (table: Table) => void) {
    this.path = path;
    this.onChange = onChange;
  }

  /** An upper bound, in the store and in a message alike. */
  get bytes(): number {
    const nameBytes = Buffer.byteLength(JSON.stringify(partName(this.path, 0)));
    return this.entryBytes + this.buckets.size * (nameBytes + PART_OVERHEAD_BYTES);
  }

  get differs(): boolean {
    return this.differences.size > 0;
  }

  get empty(): boolean {
    return this.bucketsByEntry.size === 0;
  }

  entries(): Iterable<string> {
    return this.bucketsByEntry.keys();
  }

  /** Says whether that changed anything. */
  replace(entries: Iterable<string>): boolean {
    const wanted = new Set(entries);
    const stale = [...this.entries()].filter((entry) => !wanted.has(entry));
    const changed = stale.length > 0 || wanted.size !== this.bucketsByEntry.size;
    for (const entry of stale) this.remove(entry);
    for (const entry of wanted) this.add(entry);
    if (changed) this.items = undefined;
    return changed;
  }

  /** A value of null removes the item. */
  setItem(name: string, value: string | null): void {
    this.items ??= new Map([...this.entries()].map((entry) => [JSON.parse(entry)[0], entry]));
    const before = this.items.get(name);
    const after = value === null ? undefined : JSON.stringify([name, value]);
    if (before === after) return;
    if (before !== undefined) this.remove(before);
    if (after === undefined) return void this.items.delete(name);
    this.add(after);
    this.items.set(name, after);
  }

  /** The parts that differ from what was last sent. One that is gone has no bytes. */
  *changedParts(): Generator<[name: string, bytes: Uint8Array | undefined]> {
    for (const bucket of new Set(this.differences.values())) {
      const entries = this.buckets.get(bucket);
      yield [partName(this.path, bucket), entries && partBytes(entries)];
    }
  }

  markSent(): void {
    this.differences.clear();
    this.sentBytes = this.bytes;
  }

  private add(entry: string): void {
    if (this.bucketsByEntry.has(entry)) return;
    const bucket = bucketOf(entry);
    this.bucketsByEntry.set(entry, bucket);
    this.buckets.set(bucket, (this.buckets.get(bucket) ?? new Set<string>()).add(entry));
    this.entryBytes += Buffer.byteLength(entry) + 1;
    this.toggle(entry, bucket);
  }

  private remove(entry: string): void {
    const bucket = this.bucketsByEntry.get(entry) as number;
    this.bucketsByEntry.delete(entry);
    const neighbours = this.buckets.get(bucket);
    neighbours?.delete(entry);
    if (neighbours?.size === 0) this.buckets.delete(bucket);
    this.entryBytes -= Buffer.byteLength(entry) + 1;
    this.toggle(entry, bucket);
  }

  private toggle(entry: string, bucket: number): void {
    if (!this.differences.delete(entry)) this.differences.set(entry, bucket);
    this.onChange(this);
  }
}
