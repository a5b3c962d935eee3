import { limitPassed, partCost } from "@onetake/contract";
import { Serial } from "@onetake/deadline";
import type { Placement, StateChanges, Store } from "@onetake/store";

/** Brings Redis up to a session's state, writing only the parts that changed. */
export class StateSaver {
  /** The session has been deleted or given to another owner, so nothing more can be saved. */
  isFenced = false;
  private readonly store: Store;
  private readonly placement: Placement;
  private readonly maxBytes: number;
  private readonly writes = new Serial();
  /** The cost of each part in the state that is stored, or will be once `pending` is. */
  private readonly costs = new Map<string, number>();
  private totalBytes = 0;
  private readonly pending: StateChanges = new Map();
  private lastNumber = 0;

  constructor(store: Store, placement: Placement, stored: Map<string, Buffer>, maxBytes: number) {
    this.store = store;
    this.placement = placement;
    this.maxBytes = maxBytes;
    for (const [name, part] of stored) this.account(name, part);
  }

  isPending(name: string): boolean {
    return this.pending.has(name);
  }

  /** A sandbox holds back what does not fit, so only a forged report is over a limit. */
  take(changes: StateChanges): void {
    const growth = { bytes: 0, parts: 0 };
    for (const [name, part] of changes) {
      growth.bytes += costOf(name, part) - (this.costs.get(name) ?? 0);
      growth.parts += Number(part !== null) - Number(this.costs.has(name));
    }
    const size = { bytes: this.totalBytes, parts: this.costs.size };
    const limit = limitPassed(size, growth, this.maxBytes);
    if (limit) throw new Error(`The sandbox reported a state of too many ${limit}`);
    for (const [name, part] of changes) {
      if (part || this.costs.has(name)) this.pending.set(name, part);
      this.account(name, part);
    }
  }

  /** Rejects if what is pending could not be stored. It then stays pending. */
  flush(): Promise<void> {
    return this.writes.run(async () => {
      if (this.pending.size === 0 || this.isFenced) return;
      const written = new Map(this.pending);
      this.isFenced = !(await this.store.placements.saveState(
        this.placement,
        ++this.lastNumber,
        written,
      ));
      if (this.isFenced) return;
      for (const [name, part] of written)
        if (this.pending.get(name) === part) this.pending.delete(name);
    });
  }

  private account(name: string, part: Buffer | null): void {
    const cost = costOf(name, part);
    this.totalBytes += cost - (this.costs.get(name) ?? 0);
    if (part) this.costs.set(name, cost);
    else this.costs.delete(name);
  }
}

function costOf(name: string, part: Buffer | null): number {
  return part ? partCost(name, part.length) : 0;
}
