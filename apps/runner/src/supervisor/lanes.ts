import { REPL_LANE } from "@onetake/contract";
import { dismissDialog, free, revive, stopNavigation } from "../browser/recovery.ts";
import { Tab } from "../browser/target.ts";
import { Lane } from "./lane.ts";
import type { Stage } from "./stage.ts";

/** The executors of one browser, and what must be settled between them. */
export class Lanes {
  private readonly stage: Stage;
  private readonly byName = new Map<string, Lane>();
  private readonly lastDriver = new WeakMap<Tab, Lane>();
  private readonly answerers = new WeakMap<Tab, Lane | undefined>();
  private reviving: Promise<unknown> | undefined;

  constructor(stage: Stage) {
    this.stage = stage;
    stage.tabs.onAttach((target) => target instanceof Tab && this.watchDialogs(target));
  }

  get(name: string): Lane {
    const lane = this.byName.get(name) ?? new Lane(name, this.stage, this);
    this.byName.set(name, lane);
    return lane;
  }

  async retire(name: string, closeTab: boolean): Promise<void> {
    const lane = this.get(name);
    const { tab } = lane;
    await lane.kill();
    if (!lane.ownsTab) return;
    this.byName.delete(name);
    if (tab) tab.owner = undefined;
    if (tab && closeTab) await this.stage.tabs.close(tab);
  }

  noteDriver(tab: Tab, lane: Lane): void {
    this.lastDriver.set(tab, lane);
    if (lane.call) lane.driven.add(tab);
  }

  /** Chosen once for each dialog: the lane that last acted in the tab, if it can have a listener. */
  dialogAnswerer(tab: Tab): Lane | undefined {
    if (!this.answerers.has(tab)) {
      const listening = [...this.byName.values()]
        .filter((lane) => lane.isReady && (lane.call || lane.name === REPL_LANE))
        .sort((a, b) => Number(!a.call) - Number(!b.call));
      const driver = listening.find((lane) => lane === this.lastDriver.get(tab));
      const repl = listening.find(({ name }) => name === REPL_LANE);
      const inTab = listening.find((lane) => lane.tab === tab);
      this.answerers.set(tab, driver ?? inTab ?? repl ?? listening[0]);
    }
    return this.answerers.get(tab);
  }

  /** A dialog that a call leaves open would block its tab for every later one. */
  async dismissDialogsOf(lane: Lane): Promise<void> {
    for (const tab of this.stage.tabs.list())
      if (this.answerers.get(tab) === lane) await dismissDialog(tab);
  }

  /** Frees the tabs that a killed call may have left hanging, but none that another call is using. */
  async freeTabsOf(lane: Lane, suspects: Iterable<Tab>): Promise<void> {
    await Promise.all(this.leftTo(lane, suspects).map((tab) => free(this.stage.tabs, tab)));
  }

  /** Ends the navigations that a lane has given up on, but none in a tab that another call is using. */
  async stopNavigationsOf(lane: Lane, suspects: Iterable<Tab>): Promise<void> {
    await Promise.all(this.leftTo(lane, suspects).map(stopNavigation));
  }

  private leftTo(lane: Lane, suspects: Iterable<Tab>): Tab[] {
    const { tabs } = this.stage;
    const isInUse = (tab: Tab): boolean =>
      [...this.byName.values()].some((other) => other !== lane && other.driven.has(tab));
    return [...suspects].filter((tab) => tabs.get(tab.id) && !isInUse(tab));
  }

  get hasTabsToRevive(): boolean {
    return this.reviving !== undefined || this.stage.tabs.list().some((tab) => tab.crashed);
  }

  reviveCrashedTabs(): Promise<unknown> | undefined {
    const { tabs, emulation } = this.stage;
    const crashed = tabs.list().filter((tab) => tab.crashed);
    if (this.reviving || crashed.length === 0) return this.reviving;
    this.reviving = Promise.all(
      crashed.map(async (tab) => {
        await revive(tabs, tab);
        await Promise.all([...this.byName.values()].map((lane) => lane.relay?.reattach(tab)));
        emulation.restoreViewports();
      }),
    ).finally(() => {
      this.reviving = undefined;
    });
    return this.reviving;
  }

  private watchDialogs(tab: Tab): void {
    tab.session.on("Page.javascriptDialogOpening", ({ type }) => {
      if (this.dialogAnswerer(tab)) return;
      void tab.session.trySend("Page.handleJavaScriptDialog", { accept: type === "beforeunload" });
    });
    tab.session.on("Page.javascriptDialogClosed", () => this.answerers.delete(tab));
  }
}
