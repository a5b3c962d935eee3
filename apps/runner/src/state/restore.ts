import {
  type SavedCookie,
  type SavedOrigin,
  type SavedState,
  type SavedTab,
  type StorageState,
  stateOfTables,
  tablesOfStorageState,
} from "@onetake/contract";
import { Deadline, deferred } from "@onetake/deadline";
import type { Tabs } from "../browser/tabs.ts";
import type { Tab } from "../browser/target.ts";
import { writeCookies } from "./cookies.ts";
import { writeDatabase } from "./in-page/databases.ts";
import { writeItems } from "./in-page/items.ts";
import { StandIns } from "./stand-ins.ts";
import type { StorageFrame } from "./storage-frame.ts";

const WRITE_MS = 45_000;
const LOAD_MS = 5000;
const START_URL_MS = 30_000;
const FRAMES_AT_ONCE = 32;
const LOADABLE = /^(https?|data|file):/;

const POSTED_NOTICE =
  "This tab showed the answer to a form. The session was restored, and the form was not sent again.";
const UNANSWERED_NOTICE = "This page did not load in time. Reload it to try again.";

export interface Seeded {
  tabs: Map<Tab, SavedTab>;
  refusedCookies: SavedCookie[];
}

/** Opens the saved tabs, blank, and writes all cookies and storage. No site hears of it. */
export function seed(tabs: Tabs, state: SavedState): Promise<Seeded> {
  const work = async (): Promise<Seeded> => {
    const [refusedCookies, opened] = await Promise.all([
      writeCookies(tabs, state.cookies),
      openTabs(tabs, state.tabs),
    ]);
    const first = await tabs.ensureActive();
    await Promise.all(
      tabs.list().map((tab) => writeStorage(tab, state, opened.get(tab)?.id, tab === first)),
    );
    return { tabs: opened, refusedCookies };
  };
  return new Deadline(WRITE_MS, "Restoring the saved state").race(work());
}

/** Sets up a throwaway call's context, which nobody watches. */
export async function seedContext(
  tabs: Tabs,
  storageState: StorageState | undefined,
  startUrl: string | undefined,
): Promise<void> {
  if (storageState) {
    const { refusedCookies } = await seed(tabs, stateOfTables(tablesOfStorageState(storageState)));
    if (refusedCookies[0]) throw new Error(`storage_state holds ${refusal(refusedCookies[0])}`);
  }
  if (!startUrl || !LOADABLE.test(startUrl)) return;
  const problem = await load(await tabs.ensureActive(), startUrl, START_URL_MS);
  if (problem) throw new Error(`start_url could not be loaded: ${problem}`);
}

export function refusal({ name, domain }: SavedCookie): string {
  return `the cookie ${JSON.stringify(name)} of ${domain}, which the browser refuses`;
}

/** Whatever the site does, the tab is soon at the URL, if only with a notice in place of the page. */
export async function loadTab(tab: Tab, saved: Pick<SavedTab, "url" | "posted">): Promise<void> {
  const { url, posted } = saved;
  if (!LOADABLE.test(url)) return;
  const { session } = tab;
  if (!posted) {
    await load(tab, url, LOAD_MS);
    if (tab.url !== "about:blank" || session.detached) return;
    await session.trySend("Page.stopLoading");
  }
  const standIns = new StandIns(session, posted ? POSTED_NOTICE : UNANSWERED_NOTICE);
  const shown = standIns.navigate(url).finally(() => standIns.close());
  await new Deadline(LOAD_MS, "A tab").outlasts(shown);
  tab.url = url;
  tab.fromGet = !posted;
}

/** Says why no page came. One that has come may still be loading. */
async function load({ session }: Tab, url: string, budgetMs: number): Promise<string | undefined> {
  const patience = new Deadline(budgetMs, "The request");
  const parsed = deferred();
  const stopListening = session.on("Page.domContentEventFired", () => parsed.resolve());
  try {
    const answer = session.send("Page.navigate", { url });
    const { errorText } = await patience.race(answer);
    // A download, or an answer without content, aborts the navigation and shows no page.
    if (errorText !== "net::ERR_ABORTED")
      await patience.child(LOAD_MS, "A tab").outlasts(parsed.promise);
    return errorText;
  } catch (error) {
    return (error as Error).message;
  } finally {
    stopListening();
  }
}

async function openTabs(tabs: Tabs, saved: SavedTab[]): Promise<Map<Tab, SavedTab>> {
  const first = await tabs.ensureActive();
  await Promise.all(saved.slice(1).map(() => tabs.open()));
  const blank = [first, ...tabs.list().filter((tab) => tab !== first)];
  const opened = new Map(saved.map((entry, position) => [blank[position] as Tab, entry]));
  for (const [tab, { owner }] of opened) tab.owner = owner;
  const active = [...opened].find(([, entry]) => entry.active)?.[0];
  if (active) tabs.activate(active);
  // Where every tab was a named executor's, the default one must not be handed one of theirs.
  else if (saved.length > 0) tabs.activate(await tabs.open());
  return opened;
}

/** Each tab writes its own sessionStorage. One of them also writes what all of them share. */
async function writeStorage(
  tab: Tab,
  state: SavedState,
  savedId: string | undefined,
  shared: boolean,
): Promise<void> {
  const origins = [...state.origins].filter(
    ([, saved]) => shared || saved.session.has(savedId ?? ""),
  );
  if (origins.length === 0) return;
  const standIns = new StandIns(tab.session);
  const write = async (frame: StorageFrame, saved: SavedOrigin): Promise<void> => {
    const session = saved.session.get(savedId ?? "") ?? [];
    await frame.run(writeItems, { local: shared ? saved.local : [], session });
    if (shared) await writeDatabases(frame, saved);
  };
  while (origins.length > 0) {
    await Promise.all(
      origins.splice(0, FRAMES_AT_ONCE).map(([origin, saved]) =>
        standIns
          .visit(origin, (frame) => write(frame, saved))
          .catch((cause: Error) => {
            throw new Error(`The storage of ${origin} cannot be restored: ${cause.message}`);
          }),
      ),
    );
  }
  await standIns.close();
}

async function writeDatabases(frame: StorageFrame, saved: SavedOrigin): Promise<void> {
  await Promise.all(
    [...saved.databases].map(([name, database]) => {
      const records = database.stores.map(
        (store) => saved.records.get(name)?.get(store.name) ?? [],
      );
      return frame.run(writeDatabase, { name, ...database, records });
    }),
  );
}
