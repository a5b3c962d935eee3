import { Deadline } from "@onetake/deadline";
import type { Protocol } from "devtools-protocol";
import type { Tab } from "../browser/target.ts";
import { guardPartingWrites, PARTING_PREFIX } from "./in-page/items.ts";
import { StorageFrame, storageKeyOf, WORLD_NAME } from "./storage-frame.ts";

/** A page that has been silent for this long is taken to be stuck, and not merely slow. */
const BUSY_AFTER_MS = 2000;
/** A burst of writes takes longer to report than to make. */
const MAX_BURST_MS = 5000;

/**
 * Storage events are tasks, which a command overtakes and a task of our own does not. A page without
 * an origin has no storage, and may be sandboxed so that it runs no task.
 */
const BARRIER = `origin === "null" || scheduler.postTask(() => {})`;

export interface ItemChange {
  storage: "local" | "session";
  origin: string;
  /** Absent when the storage was cleared. */
  name?: string;
  value: string | null;
}

export interface TabListener {
  itemChanged(tab: TabWatch, change: ItemChange): void;
  /** A store was written or, if none is named, a database may have been made, changed or deleted. */
  databaseChanged(tab: TabWatch, origin: string, store?: [database: string, store: string]): void;
  /** The tab's page shows this origin, and what that holds now is not known for certain. */
  entered(tab: TabWatch, origin: string): void;
  /** Its page is gone, and may have written unseen as it went. */
  left(tab: TabWatch, origins: string[]): void;
}

export function isWebOrigin(origin: string): boolean {
  return /^https?:\/\/[^/]+$/.test(origin);
}

/** Follows which origins a tab shows, and what it does to their storage. */
export class TabWatch {
  readonly tab: Tab;
  /** Its name in the saved state, which outlives the browser. */
  readonly savedId: string;
  private readonly listener: TabListener;
  /** Of each frame, by its id. */
  private readonly origins = new Map<string, string>();
  private readonly enteredOrigins = new Set<string>();
  private readonly trackedOrigins = new Set<string>();
  private world: { executionContextId: number } | undefined;
  private overdueProbes = 0;
  private itemEvents = 0;

  constructor(tab: Tab, savedId: string, listener: TabListener) {
    this.tab = tab;
    this.savedId = savedId;
    this.listener = listener;
    const { session } = tab;
    session.on("DOMStorage.domStorageItemAdded", (event) => this.onItem(event));
    session.on("DOMStorage.domStorageItemUpdated", (event) => this.onItem(event));
    session.on("DOMStorage.domStorageItemRemoved", (event) => this.onItem(event));
    session.on("DOMStorage.domStorageItemsCleared", (event) => this.onItem(event));
    session.on("Storage.indexedDBListUpdated", ({ origin }) =>
      listener.databaseChanged(this, origin),
    );
    session.on("Storage.indexedDBContentUpdated", ({ origin, databaseName, objectStoreName }) =>
      listener.databaseChanged(this, origin, [databaseName, objectStoreName]),
    );
    session.on("Page.frameNavigated", ({ frame }) => this.onNavigated(frame));
    session.on("Page.frameDetached", ({ frameId }) => this.origins.delete(frameId));
    session.on("Inspector.targetCrashed", () => this.leave());
    void session.trySend("DOMStorage.enable");
    void session.trySend("Page.addScriptToEvaluateOnNewDocument", {
      source: `try { (${guardPartingWrites})("${PARTING_PREFIX}${tab.id}") } catch {}`,
      worldName: WORLD_NAME,
    });
  }

  /** Whether its page can be expected to answer a command now. */
  get responsive(): boolean {
    const { crashed, navigating, dialogOpen, session } = this.tab;
    return !(crashed || navigating || dialogOpen || session.detached || this.overdueProbes > 0);
  }

  shows(origin: string): boolean {
    return this.frameIdOf(origin) !== undefined;
  }

  tracks(origin: string): boolean {
    return this.trackedOrigins.has(origin);
  }

  /** From now on this tab hears of the origin's IndexedDB, whoever writes it. */
  track(origin: string): void {
    if (this.tracks(origin)) return;
    this.trackedOrigins.add(origin);
    const storageKey = storageKeyOf(origin);
    void this.tab.session.trySend("Storage.trackIndexedDBForStorageKey", { storageKey });
  }

  /** Resolves once the events of all that the page has done so far have arrived. */
  async catchUp(): Promise<void> {
    const { session, id: frameId } = this.tab;
    const answer = await this.probe(async () => {
      this.world ??= await session.send("Page.createIsolatedWorld", {
        frameId,
        worldName: WORLD_NAME,
      });
      const contextId = this.world.executionContextId;
      return session.send("Runtime.evaluate", {
        expression: BARRIER,
        contextId,
        awaitPromise: true,
      });
    });
    // A page that does not answer may be holding events back.
    if (!answer) this.doubtAll();
  }

  /** A frame of that origin, if the page has one and answers. */
  async frameOf(origin: string): Promise<StorageFrame | undefined> {
    const frameId = this.frameIdOf(origin);
    if (frameId === undefined) return undefined;
    return this.probe(() => StorageFrame.enter(this.tab.session, frameId, origin));
  }

  leave(): void {
    const origins = [...this.enteredOrigins];
    this.world = undefined;
    this.origins.clear();
    this.enteredOrigins.clear();
    this.listener.left(this, origins);
  }

  private doubtAll(): void {
    for (const origin of this.enteredOrigins) this.listener.entered(this, origin);
  }

  private frameIdOf(origin: string): string | undefined {
    for (const [frameId, shown] of this.origins) if (shown === origin) return frameId;
    return undefined;
  }

  /** A page that is slow to answer is not asked again until it has. */
  private async probe<T>(ask: () => Promise<T>): Promise<T | undefined> {
    if (!this.responsive) return undefined;
    const answer = ask().catch(() => {
      this.world = undefined;
      return undefined;
    });
    const burst = new Deadline(MAX_BURST_MS, "A page");
    for (let heard = -1; heard !== this.itemEvents && !burst.expired; ) {
      heard = this.itemEvents;
      if (await burst.child(BUSY_AFTER_MS, "A page").outlasts(answer)) return answer;
    }
    this.overdueProbes++;
    void this.tab.session.trySend("Runtime.evaluate", { expression: "0" }).then(() => {
      // What was read elsewhere in the meantime may have lacked its latest writes.
      if (--this.overdueProbes === 0) this.doubtAll();
    });
    return undefined;
  }

  private onNavigated({ id, parentId, securityOrigin: origin }: Protocol.Page.Frame): void {
    if (parentId === undefined) this.leave();
    this.origins.delete(id);
    if (!isWebOrigin(origin)) return;
    this.origins.set(id, origin);
    if (this.enteredOrigins.has(origin)) return;
    this.enteredOrigins.add(origin);
    this.listener.entered(this, origin);
  }

  private onItem(event: {
    storageId: Protocol.DOMStorage.StorageId;
    key?: string;
    newValue?: string;
  }): void {
    const { storageId, key: name, newValue: value = null } = event;
    this.itemEvents++;
    if (name?.startsWith(PARTING_PREFIX)) return;
    const storage = storageId.isLocalStorage ? "local" : "session";
    const origin = (storageId.storageKey ?? "").replace(/\/$/, "");
    this.listener.itemChanged(this, { storage, origin, name, value });
  }
}
