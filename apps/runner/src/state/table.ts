import {
  bucketOf,
  partBytes,
  partCost,
  partName,
  type StateSize,
  type TablePath,
} from "@onetake/contract";

/** One table of the saved state, as entries in JSON, and how it differs from what was last sent. */
export class Table {
  readonly path: TablePath;
  private readonly onChange: (table: Table) => void;
  private readonly bucketsByEntry = new Map<string, number>();
  private readonly buckets = new Map<number, Set<string>>();
  /** Entries added or removed since it was last sent. One that was put back is not here. */
  private readonly differences = new Map<string, number>();
  /** For a Web Storage table, each item's entry by the item's name. */
  private items: Map<string, string> | undefined;
  private bytes = 0;
  private sent: StateSize = { bytes: 0, parts: 0 };

  constructor(path: TablePath, onChange: (table: Table) => void) {
    this.path = path;
    this.onChange = onChange;
  }

  /** Since it was last sent. */
  get growth(): StateSize {
    return { bytes: this.bytes - this.sent.bytes, parts: this.buckets.size - this.sent.parts };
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
    this.sent = { bytes: this.bytes, parts: this.buckets.size };
  }

  private add(entry: string): void {
    if (this.bucketsByEntry.has(entry)) return;
    const bucket = bucketOf(entry);
    this.bucketsByEntry.set(entry, bucket);
    if (!this.buckets.has(bucket)) this.bytes += this.overheadOf(bucket);
    this.buckets.set(bucket, (this.buckets.get(bucket) ?? new Set<string>()).add(entry));
    this.bytes += Buffer.byteLength(entry) + 1;
    this.toggle(entry, bucket);
  }

  private remove(entry: string): void {
    const bucket = this.bucketsByEntry.get(entry) as number;
    this.bucketsByEntry.delete(entry);
    const neighbours = this.buckets.get(bucket);
    neighbours?.delete(entry);
    if (neighbours?.size === 0) {
      this.buckets.delete(bucket);
      this.bytes -= this.overheadOf(bucket);
    }
    this.bytes -= Buffer.byteLength(entry) + 1;
    this.toggle(entry, bucket);
  }

  /** Each entry counts the comma or bracket after it, which leaves the opening bracket. */
  private overheadOf(bucket: number): number {
    return partCost(partName(this.path, bucket), 1);
  }

  private toggle(entry: string, bucket: number): void {
    if (!this.differences.delete(entry)) this.differences.set(entry, bucket);
    this.onChange(this);
  }
}
