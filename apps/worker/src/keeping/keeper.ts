import type { DroppedFile, StoredFile } from "@onetake/contract";
import type { Kept, StateChanges } from "@onetake/store";
import type { Changes, Report } from "@onetake/wire";
import type { Logger } from "pino";
import type { FileSaver } from "./file-saver.ts";
import type { StateSaver } from "./state-saver.ts";

const RETRY_MS = 1000;
const MAX_NOTES = 300;
const ADVICE = "The call ran: do not repeat it. Stop making changes, and have storage checked.";
const OVERDUE = "the latest changes, since the browser was slow to answer";

/** What changed while one call ran. */
export interface Ledger {
  parts: Set<string>;
  files: Set<string>;
  dropped: DroppedFile[];
  unsaved: Set<string>;
}

/** Stores what a sandbox says has changed, and tells each call what became of its own changes. */
export class Keeper {
  readonly files: FileSaver;
  /** Absent for a throwaway call, which keeps only files. */
  private readonly state: StateSaver | undefined;
  private readonly log: Logger;
  private readonly ledgers = new Set<Ledger>();
  private retryTimer: NodeJS.Timeout | undefined;
  private isFailing = false;
  private isClosed = false;

  constructor(files: FileSaver, state: StateSaver | undefined, log: Logger) {
    this.files = files;
    this.state = state;
    this.log = log;
  }

  take(changes: Changes, bytes: Buffer): void {
    const parts = partsOf(changes, bytes);
    this.state?.take(parts);
    this.files.take(changes.files, changes.removedFiles);
    for (const ledger of this.ledgers) {
      if (this.state) for (const name of parts.keys()) ledger.parts.add(name);
      for (const name of [...changes.files, ...changes.removedFiles]) ledger.files.add(name);
      ledger.dropped = [...ledger.dropped, ...changes.droppedFiles].slice(0, MAX_NOTES);
      for (const what of changes.unsaved)
        if (ledger.unsaved.size < MAX_NOTES) ledger.unsaved.add(what);
    }
    void this.flush();
  }

  openLedger(): Ledger {
    const ledger: Ledger = { parts: new Set(), files: new Set(), dropped: [], unsaved: new Set() };
    this.ledgers.add(ledger);
    return ledger;
  }

  /** Waits for the call's changes to be stored, or to fail to be. */
  async closeLedger(ledger: Ledger, own?: Report["own"]): Promise<Kept> {
    this.ledgers.delete(ledger);
    const { parts, files, dropped, unsaved } = own ? ownPartOf(ledger, own) : ledger;
    if (parts.size + files.size + dropped.length + unsaved.size === 0 && !own?.isStateOverdue)
      return { durability: this.state && "none" };
    await this.flush();

    const stored: StoredFile[] = [];
    let isQueued = false;
    for (const name of files) {
      const outcome = this.files.statusOf(name);
      if (outcome.status === "dropped") dropped.push({ name, reason: outcome.reason });
      else if (outcome.status === "saved" && outcome.file) stored.push(outcome.file);
      else if (outcome.status === "pending" && this.state) isQueued = true;
      else if (outcome.status === "pending")
        dropped.push({ name, reason: "it could not be stored" });
    }
    const listed = {
      files: stored.length ? stored : undefined,
      files_dropped: dropped.length ? dropped : undefined,
    };
    if (!this.state) return listed;
    if (this.state.isFenced) return { ...listed, durability: "unknown" };

    for (const name of parts) isQueued ||= this.state.isPending(name);
    if (own?.isStateOverdue) unsaved.add(OVERDUE);
    for (const { name, reason } of dropped) unsaved.add(`the file ${name} (${reason})`);
    return { ...listed, ...verdict(isQueued, [...unsaved]) };
  }

  /** Says whether all is stored. What is not is tried again by itself. */
  async flush(): Promise<boolean> {
    const [failure] = (await Promise.allSettled([this.state?.flush(), this.files.flush()])).filter(
      (result) => result.status === "rejected",
    );
    clearTimeout(this.retryTimer);
    if (failure && !this.isClosed) {
      if (!this.isFailing)
        this.log.error({ err: failure.reason }, "A session's changes could not be stored");
      this.retryTimer = setTimeout(() => void this.flush(), RETRY_MS);
    }
    this.isFailing = failure !== undefined;
    return !this.isFailing;
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.retryTimer);
  }
}

function ownPartOf(ledger: Ledger, own: NonNullable<Report["own"]>): Ledger {
  const onlyFiles = own.onlyFiles && new Set(own.onlyFiles);
  const mayBeOwn = (name: string): boolean => onlyFiles?.has(name) ?? true;
  const reason = "it was still downloading when the call ended";
  return {
    parts: own.state ? ledger.parts : new Set(),
    unsaved: own.state ? ledger.unsaved : new Set(),
    files: new Set([...ledger.files].filter(mayBeOwn)),
    dropped: [
      ...ledger.dropped.filter(
        ({ name }) => onlyFiles?.has(name) ?? !own.othersDownloads.includes(name),
      ),
      ...own.unfinishedDownloads.slice(0, MAX_NOTES).map((name) => ({ name, reason })),
    ],
  };
}

function verdict(isQueued: boolean, unsaved: string[]): Kept {
  const lost = unsaved.length > 0 ? `Not kept: ${unsaved.slice(0, 5).join("; ")}. ` : "";
  if (isQueued) {
    return {
      durability: "queued",
      warning: `Its changes could not be stored yet, and will be tried again. ${lost}${ADVICE}`,
    };
  }
  return lost ? { durability: "unsaved", warning: lost + ADVICE } : { durability: "saved" };
}

function partsOf({ parts, removedParts }: Changes, bytes: Buffer): StateChanges {
  const byName: StateChanges = new Map(removedParts.map((name) => [name, null]));
  let offset = 0;
  for (const { name, size } of parts) {
    // Copied, or a small part that is held would keep its whole message in memory.
    byName.set(name, Buffer.from(bytes.subarray(offset, offset + size)));
    offset += size;
  }
  return byName;
}
