import { type Limits, readPart, type SavedTab, stateOfTables } from "@onetake/contract";
import { Deadline, Loop } from "@onetake/deadline";
import type { Secrets } from "../browser/secrets.ts";
import type { Tabs } from "../browser/tabs.ts";
import type { Emit } from "./changes.ts";
import { CookieOrder, readCookies } from "./cookies.ts";
import { entriesOf } from "./doubts.ts";
import { Ledger } from "./ledger.ts";
import { loadTab, refusal, seed } from "./restore.ts";
import { StorageWatch } from "./storage-watch.ts";

const BACKGROUND_PASS_MS = 1500;
const PASS_BUDGET_MS = 5000;

/** Restores a session's browser, and from then on tells the worker what changes in it. */
export class StateKeeper {
  private readonly tabs: Tabs;
  private readonly secrets: Secrets;
  private readonly ledger: Ledger;
  private readonly cookieOrder = new CookieOrder();
  /** Set once the browser is whole. Until then, what it lacks must not be taken for deleted. */
  private storage: StorageWatch | undefined;
  /** Told with the first call, since nobody hears what is said while a session opens. */
  private refusals: string[] = [];

  constructor(tabs: Tabs, secrets: Secrets, limits: Limits, emit: Emit) {
    this.tabs = tabs;
    this.secrets = secrets;
    this.ledger = new Ledger(limits.stateBytes, emit);
  }

  get hasUntoldRefusals(): boolean {
    return this.refusals.length > 0;
  }

  /** `startUrl` is loaded if no tab was saved. */
  async restore(parts: Map<string, Uint8Array>, startUrl?: string): Promise<void> {
    const { tabs, ledger } = this;
    const tables = [...parts].map(([name, bytes]) => readPart(name, bytes));
    ledger.load(tables);
    const state = stateOfTables(tables);
    this.cookieOrder.remember(state.cookies);
    this.secrets.keep(state.tabs.flatMap(({ secrets }) => secrets ?? []));
    const seeded = await seed(tabs, state);

    const savedIds = new Map([...seeded.tabs].map(([tab, { id }]) => [tab, id]));
    const storage = new StorageWatch(tabs, ledger, savedIds);
    await Promise.all([...seeded.tabs].map(([tab, saved]) => loadTab(tab, saved)));
    if (seeded.tabs.size === 0 && startUrl) {
      await loadTab(await tabs.ensureActive(), { url: startUrl, posted: false });
    }

    this.storage = storage;
    // What loading the tabs changed is no change of the first call's.
    if (parts.size > 0 || startUrl) await this.collect();
    this.refusals = seeded.refusedCookies.map(refusal);
    new Loop(
      BACKGROUND_PASS_MS,
      () => this.pass(storage),
      () => {},
    );
  }

  /** Resolves once all that the browser has done so far has been sent, or named as unsaved. */
  async collect(): Promise<void> {
    if (!this.storage) return;
    for (const phrase of this.refusals.splice(0)) this.ledger.cannotKeep(phrase);
    await this.storage.catchUp();
    await this.pass(this.storage);
  }

  /** For the last save of a browser: also reads again what no event has put in doubt. */
  async collectAll(): Promise<void> {
    this.storage?.doubtSavedOrigins();
    await this.collect();
  }

  private async pass(storage: StorageWatch): Promise<void> {
    const deadline = new Deadline(PASS_BUDGET_MS, "Reading the browser's state");
    const [browserLives] = await Promise.all([
      this.takeCookies(deadline),
      storage.settle(deadline),
    ]);
    // A browser on its way down closes its tabs, which the session has not asked for.
    if (browserLives) this.ledger.table(["tabs"]).replace(entriesOf(this.savedTabs(storage)));
    else this.ledger.cannotKeep("the cookies and tabs, since the browser did not answer");
    this.ledger.flush();
  }

  private async takeCookies(deadline: Deadline): Promise<boolean> {
    const cookies = await deadline.race(readCookies(this.tabs)).catch(() => undefined);
    if (cookies)
      this.ledger.table(["cookies"]).replace(entriesOf(this.cookieOrder.number(cookies)));
    return cookies !== undefined;
  }

  private savedTabs(storage: StorageWatch): SavedTab[] {
    const { active } = this.tabs;
    const saved = this.tabs.list().map((tab, position) => {
      const secrets = this.secrets.inUrlOf(tab);
      return {
        id: storage.savedIdOf(tab),
        position,
        url: tab.url,
        posted: !tab.fromGet,
        active: tab === active,
        owner: tab.owner,
        secrets: secrets.length > 0 ? secrets : undefined,
      };
    });
    const isAsNew =
      saved.length === 1 &&
      active?.url === "about:blank" &&
      active.owner === undefined &&
      this.ledger.under("session").every((table) => table.empty);
    return isAsNew ? [] : saved;
  }
}
