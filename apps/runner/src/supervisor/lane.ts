import { DEFAULT_EXECUTOR, REPL_LANE } from "@onetake/contract";
import { Serial } from "@onetake/deadline";
import { DONE, type Handlers } from "@onetake/wire";
import { Relay } from "../browser/relay.ts";
import type { Tab } from "../browser/target.ts";
import type { LaneMethods, View } from "../executor-protocol.ts";
import { ExecutorProcess } from "./executor-process.ts";
import type { Lanes } from "./lanes.ts";
import type { Stage } from "./stage.ts";
import { Transcript } from "./transcript.ts";

/** What a running call answers for its executor. */
export interface CallHandlers extends Pick<Handlers<LaneMethods>, "service"> {
  /** It is an execute call or a cell. Steps see to their own navigations. */
  runsCode: boolean;
  storeStep(progress: LaneMethods["stepDone"]["takes"], data: Buffer): Promise<unknown>;
}

/** An executor's name, with whichever process and tab serve it now. */
export class Lane {
  readonly name: string;
  executor: ExecutorProcess | undefined;
  relay: Relay | undefined;
  /** Set while a call runs. */
  call: CallHandlers | undefined;
  transcript = new Transcript();
  /** The tabs that the running call has acted in. */
  readonly driven = new Set<Tab>();
  /** A tab was opened for it since its last answer. */
  hasNewTab = false;
  /** What is under way here holds up the lane's next call. */
  readonly changes = new Serial();
  private readonly stage: Stage;
  private readonly lanes: Lanes;
  private connected = false;

  constructor(name: string, stage: Stage, lanes: Lanes) {
    this.name = name;
    this.stage = stage;
    this.lanes = lanes;
  }

  /** The others follow the active tab. */
  get ownsTab(): boolean {
    return this.name !== DEFAULT_EXECUTOR && this.name !== REPL_LANE;
  }

  get tab(): Tab | undefined {
    const { tabs } = this.stage;
    return this.ownsTab ? tabs.list().find(({ owner }) => owner === this.name) : tabs.active;
  }

  get isReady(): boolean {
    return this.connected && this.executor?.alive === true;
  }

  /** Resolves with an executor that is connected to the browser, started if need be. */
  ready(): Promise<ExecutorProcess> {
    return this.changes.run(async () => {
      if (!this.executor?.alive) {
        await this.hangUp();
        this.executor = this.start();
      }
      const { executor } = this;
      if (!this.connected) await this.connect(executor);
      return executor;
    });
  }

  /** Makes sure that the lane has a working tab, and describes the browser for its executor. */
  view(): Promise<View> {
    return this.changes.run(async () => {
      const { tabs } = this.stage;
      await this.lanes.reviveCrashedTabs();
      const { tab } = this;
      this.hasNewTab ||= !tab;
      return this.viewFrom(
        tab ?? (await (this.ownsTab ? tabs.open(this.name) : tabs.ensureActive())),
      );
    });
  }

  /** The view, where `ready` and `view` would have nothing to do or to wait for. */
  viewIfReady(): View | undefined {
    const { tab } = this;
    const isReady = tab && this.isReady && this.changes.isIdle && !this.lanes.hasTabsToRevive;
    return isReady ? this.viewFrom(tab) : undefined;
  }

  /** Resolves once the executor is dead and the browser has let go of it. */
  async kill(): Promise<void> {
    await this.executor?.kill();
    await this.changes.run(async () => this.executor?.alive || this.hangUp());
  }

  /** Also drops what the executor has said since its last call. */
  async reset(): Promise<void> {
    await this.kill();
    this.transcript = new Transcript();
  }

  tabsInUse(): Set<Tab> {
    const { tab } = this;
    return new Set(tab ? [tab, ...this.driven] : this.driven);
  }

  private viewFrom(tab: Tab): View {
    const { tabs, emulation } = this.stage;
    return {
      tabId: tab.id,
      tabs: tabs.list().map(({ id, viewport, navigating, dialogOpen }) => ({
        id,
        viewport,
        blocked: navigating || dialogOpen,
      })),
      viewport: emulation.viewport,
      userAgent: emulation.userAgent,
    };
  }

  private start(): ExecutorProcess {
    const executor = new ExecutorProcess(this.stage.config, this.handlers());
    // One that dies between calls would hold up every new tab until the browser let go of it.
    void executor.ended.then(() => (this.executor === executor ? this.hangUp() : undefined));
    return executor;
  }

  private async connect(executor: ExecutorProcess): Promise<void> {
    const { cdp, tabs, emulation, config, proxyUrl, folder } = this.stage;
    this.relay = await Relay.open(cdp, tabs, {
      deliver: (raw) => executor.channel.notify("cdp", null, raw),
      answersDialog: (tab) => this.lanes.dialogAnswerer(tab) === this,
      drove: (tab) => this.lanes.noteDriver(tab, this),
      broughtToFront: (tab) => this.ownsTab || tabs.activate(tab),
      resized: (tab, viewport) => void emulation.setViewport(viewport, tab),
    });
    try {
      const { downloadsDir } = folder;
      const { limits, ffmpeg } = config;
      await executor.channel.request("connect", { proxyUrl, downloadsDir, limits, ffmpeg });
      this.connected = true;
    } catch (error) {
      await executor.kill();
      await this.hangUp();
      throw new Error(
        `An executor did not start: ${executor.complaint || (error as Error).message}`,
      );
    }
  }

  private async hangUp(): Promise<void> {
    const { relay, stage } = this;
    this.connected = false;
    if (!relay || relay.closed) return;
    // Chromium undoes a departing client's settings, and ours with them.
    await Promise.all([relay.close(), stage.folder.claimDownloads()]);
    await this.lanes.dismissDialogsOf(this);
    stage.emulation.restoreViewports();
  }

  private handlers(): Handlers<LaneMethods> {
    const heard =
      <Value>(act: (value: Value, bytes: Buffer) => unknown) =>
      (value: Value, bytes: Buffer) => {
        act(value, bytes);
        return DONE;
      };
    const running = (): CallHandlers => {
      if (!this.call) throw new Error("No call is running");
      return this.call;
    };
    return {
      cdp: heard((message) => this.relay?.send(message)),
      hangUp: heard(() => this.hangUp()),
      text: heard(({ channel, text }) => this.transcript.addText(channel, text)),
      image: heard(({ mimeType }, bytes) => this.transcript.addImage(mimeType, bytes)),
      outputCut: heard(() => this.transcript.flagCut()),
      attemptBegins: heard(() => {
        this.transcript.beginAttempt();
        void this.changes.run(() =>
          this.lanes.stopNavigationsOf(this, this.call?.runsCode ? this.driven : []),
        );
      }),
      attempt: heard((attempt) => this.transcript.addAttempt(attempt)),
      view: async ({ activate }) => {
        const tab = this.stage.tabs.get(activate);
        if (tab) this.stage.tabs.activate(tab);
        return { value: await this.view() };
      },
      stepDone: async (progress, data) => {
        this.transcript.nextStep();
        await running().storeStep(progress, data);
        return { value: await this.view() };
      },
      service: (request, bytes) => running().service(request, bytes),
    };
  }
}
