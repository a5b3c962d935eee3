import type { SavedItem } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import type { Tabs } from "../browser/tabs.ts";
import { Tab } from "../browser/target.ts";
import {
  DatabaseDoubt,
  entriesOf,
  LocalDoubt,
  type Oversized,
  type Surroundings,
} from "./doubts.ts";
import { PARTING_PREFIX, readAllItems } from "./in-page/items.ts";
import type { Ledger } from "./ledger.ts";
import { Readings } from "./readings.ts";
import { onStorageClearing } from "./site-clearing.ts";
import { Helper } from "./stand-ins.ts";
import type { StorageFrame } from "./storage-frame.ts";
import { type ItemChange, isWebOrigin, type TabListener, TabWatch } from "./tab-watch.ts";

/** A page that was left may still be running its last listeners, in a process of its own. */
const SECOND_LOOK_MS = 1000;
const SESSION_READ_MS = 1000;

/**
 * Keeps the ledger's Web Storage and IndexedDB up to date. Events say what to read again; only
 * sessionStorage, which has one writer and no other reader, is taken from the events themselves.
 */
export class StorageWatch implements TabListener, Surroundings {
  readonly ledger: Ledger;
  readonly omissions = new Map<string, string>();
  readonly oversized = new Map<string, Map<string, Oversized>>();
  private readonly helper: Helper;
  private readonly readings: Readings;
  private readonly watches = new Map<string, TabWatch>();
  /** Origins whose sessionStorage a tab may have been given, by its opener or an earlier visit. */
  private readonly unreadSessions = new Map<TabWatch, Set<string>>();
  /** The changes that came while a sessionStorage was being read. */
  private readonly overtaking = new Set<{ watch: TabWatch; changes: ItemChange[] }>();
  /** Origins that were told to empty their storage, since the last `catchUp`. */
  private readonly cleared = new Set<string>();

  constructor(tabs: Tabs, ledger: Ledger, savedIds: Map<Tab, string>) {
    this.ledger = ledger;
    this.helper = new Helper(tabs);
    this.readings = new Readings((subject) =>
      ledger.cannotKeep(`${subject}, which could not be read in time`),
    );
    tabs.onAttach((target) => {
      if (target instanceof Tab) this.attach(target, savedIds.get(target) ?? target.id);
      onStorageClearing(target.session, (origin) => this.clearing(origin));
    });
    tabs.onDetach(({ id }) => this.detach(id));
  }

  savedIdOf(tab: Tab): string {
    return this.watches.get(tab.id)?.savedId ?? tab.id;
  }

  async catchUp(): Promise<void> {
    await Promise.all([...this.watches.values()].map((watch) => watch.catchUp()));
    for (const origin of this.cleared) this.doubtUnseen(origin);
    this.cleared.clear();
  }

  /** Storage can be emptied with no event at an origin that no tab shows. */
  doubtSavedOrigins(): void {
    for (const { path } of this.ledger.under("local")) this.doubtUnseen(path[1] as string);
  }

  async settle(deadline: Deadline): Promise<void> {
    const sessions = [...this.unreadSessions].flatMap(([watch, origins]) =>
      [...origins].map((origin) => this.readSession(watch, origin)),
    );
    await Promise.all([this.readings.settle(deadline), ...sessions]);
  }

  itemChanged(watch: TabWatch, change: ItemChange): void {
    const { storage, origin, name } = change;
    if (!isWebOrigin(origin)) {
      this.ledger.cannotKeep(`${storage}Storage at ${origin}, which is no http or https origin`);
    } else if (storage === "session") {
      this.applySession(watch, change);
      for (const read of this.overtaking) if (read.watch === watch) read.changes.push(change);
    } else if (name === undefined) this.doubtLocal(watch, origin).whole = true;
    else this.doubtLocal(watch, origin).names.add(name);
  }

  databaseChanged(watch: TabWatch, origin: string, store?: [string, string]): void {
    const doubt = this.doubtDatabases(watch, origin);
    if (store) doubt.written.add(JSON.stringify(store));
  }

  entered(watch: TabWatch, origin: string): void {
    this.doubtLocal(watch, origin).whole = true;
    this.unreadSessions.get(watch)?.add(origin);
    if (!this.isTracked(origin)) this.doubtDatabases(watch, origin).whole = true;
    for (const each of this.watches.values()) each.track(origin);
  }

  left(watch: TabWatch, origins: string[]): void {
    this.unreadSessions.get(watch)?.clear();
    for (const origin of origins) {
      this.doubtLocal(watch, origin).whole = true;
      if (!this.isTracked(origin)) this.doubtDatabases(watch, origin).whole = true;
      setTimeout(() => {
        if (!watch.shows(origin)) this.doubtLocal(watch, origin).whole = true;
      }, SECOND_LOOK_MS).unref();
    }
  }

  async visit<T>(
    origin: string,
    writer: TabWatch | undefined,
    work: (frame: StorageFrame) => Promise<T>,
  ): Promise<T> {
    const showing = [writer, ...this.watches.values()].find(
      (watch) => watch?.responsive && watch.shows(origin),
    );
    const frame = await showing?.frameOf(origin);
    const inHelper = (): Promise<T> => this.helper.visit(origin, work);
    return frame ? work(frame).catch(inHelper) : inHelper();
  }

  parted(targetId: string, origin: string, items: SavedItem[]): void {
    const watch = this.watches.get(targetId);
    if (watch && !watch.shows(origin)) this.replaceSession(watch, origin, items);
  }

  private attach(tab: Tab, savedId: string): void {
    const watch = new TabWatch(tab, savedId, this);
    this.watches.set(tab.id, watch);
    this.unreadSessions.set(watch, new Set());
    for (const { path } of this.ledger.under("database")) watch.track(path[1] as string);
  }

  private detach(targetId: string): void {
    const watch = this.watches.get(targetId);
    if (!watch) return;
    this.watches.delete(targetId);
    this.unreadSessions.delete(watch);
    watch.leave();
    for (const table of this.ledger.under("session")) {
      if (table.path[2] === watch.savedId) table.replace([]);
    }
  }

  /** The browser is about to do it, so the origin is read at the call's end, or else in a moment. */
  private clearing(origin: string): void {
    for (const table of this.ledger.under("session", origin)) table.replace([]);
    this.cleared.add(origin);
    setTimeout(() => this.doubtUnseen(origin), SECOND_LOOK_MS).unref();
  }

  private doubtUnseen(origin: string): void {
    this.doubtLocal(undefined, origin).whole = true;
    for (const [watch, unread] of this.unreadSessions) if (watch.shows(origin)) unread.add(origin);
  }

  private isTracked(origin: string): boolean {
    return [...this.watches.values()].some((watch) => watch.tracks(origin));
  }

  private doubtLocal(writer: TabWatch | undefined, origin: string): LocalDoubt {
    return this.readings.doubt(`local ${origin}`, () => new LocalDoubt(origin, writer, this));
  }

  private doubtDatabases(writer: TabWatch, origin: string): DatabaseDoubt {
    const make = (): DatabaseDoubt => new DatabaseDoubt(origin, writer, this);
    return this.readings.doubt(`databases ${origin}`, make);
  }

  private applySession(watch: TabWatch, { origin, name, value }: ItemChange): void {
    const table = this.ledger.table(["session", origin, watch.savedId]);
    if (name === undefined) table.replace([]);
    else table.setItem(name, value);
  }

  private replaceSession(watch: TabWatch, origin: string, items: SavedItem[]): void {
    this.ledger.table(["session", origin, watch.savedId]).replace(entriesOf(items));
  }

  /** If the page does not answer, the next pass asks again. */
  private async readSession(watch: TabWatch, origin: string): Promise<void> {
    const frame = await watch.frameOf(origin);
    if (!frame) return;
    const read = { watch, changes: [] as ItemChange[] };
    this.overtaking.add(read);
    const reading = frame.run(readAllItems, { storage: "sessionStorage", take: PARTING_PREFIX });
    const found = await new Deadline(SESSION_READ_MS, "A page")
      .race(reading)
      .catch(() => undefined);
    this.overtaking.delete(read);
    if (watch.responsive) this.unreadSessions.get(watch)?.delete(origin);
    if (!found || !this.watches.has(watch.tab.id)) return;
    this.replaceSession(watch, origin, found.items);
    for (const change of read.changes) this.applySession(watch, change);
  }
}
