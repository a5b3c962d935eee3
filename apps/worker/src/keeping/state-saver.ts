import type { Placement, StateChanges, Store } from "@onetake/store";
import { Serial } from "./serial.ts";

const MAX_PARTS = 20_000;

export type PartStatus = "saved" | "pending" | "over_limit";

function cost(name: string, part: Buffer | null): number {
  return part ? name.length + part.length : 0;
}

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
  /** Parts that did not fit, with their bytes while there is room to hold them for a later try. */
  private readonly overLimit = new Map<string, Buffer | undefined>();
  private lastNumber = 0;

  constructor(store: Store, placement: Placement, stored: Map<string, Buffer>, maxBytes: number) {
    this.store = store;
    this.placement = placement;
    this.maxBytes = maxBytes;
    for (const [name, part] of stored) this.account(name, part);
  }

  statusOf(name: string): PartStatus {
    if (this.overLimit.has(name)) return "over_limit";
    return this.pending.has(name) ? "pending" : "saved";
  }

  /** Takes what fits, small parts first, so that one huge database cannot cost the login. */
  take(changes: StateChanges): void {
    const candidates: StateChanges = new Map();
    for (const [name, part] of this.overLimit) if (part) candidates.set(name, part);
    for (const [name, part] of changes) candidates.set(name, part);

    const growth = ([name, part]: [string, Buffer | null]): number =>
      cost(name, part) - (this.costs.get(name) ?? 0);
    let heldBytes = 0;
    for (const [name, part] of [...candidates].sort((a, b) => growth(a) - growth(b))) {
      const isNew = !this.costs.has(name);
      const fits =
        this.totalBytes + growth([name, part]) <= this.maxBytes &&
        !(isNew && this.costs.size >= MAX_PARTS);
      if (part && !fits) {
        heldBytes += part.length;
        this.overLimit.set(name, heldBytes <= this.maxBytes ? part : undefined);
        continue;
      }
      this.overLimit.delete(name);
      if (part || !isNew) this.pending.set(name, part);
      this.account(name, part);
    }
    if (this.overLimit.size > MAX_PARTS) throw new Error("The sandbox reported too many parts");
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
    this.totalBytes += cost(name, part) - (this.costs.get(name) ?? 0);
    if (part) this.costs.set(name, cost(name, part));
    else this.costs.delete(name);
  }
}
