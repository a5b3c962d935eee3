import type { Protocol } from "devtools-protocol";
import type { CdpConnection, CdpMessage } from "./cdp.ts";
import type { Tabs } from "./tabs.ts";
import type { Tab, Viewport } from "./target.ts";

export interface RelayOwner {
  deliver(raw: Buffer): void;
  /** Whether a dialog in that tab is for this executor to answer. */
  answersDialog(tab: Tab): boolean;
  /** The executor has sent the tab a command. */
  drove(tab: Tab): void;
  broughtToFront(tab: Tab): void;
  resized(tab: Tab, viewport: Viewport): void;
}

/** Commands by which Playwright acts in a page, as against those that only set up its own session. */
const DRIVING = /^(Input\.|Runtime\.callFunctionOn|Page\.(navigate|reload|close))/;

/** A new tab waits for every executor to set up its routes, but no longer than this for one in a loop. */
const PAUSE_MS = 2000;

/**
 * One executor's connection to the browser: a browser session of its own on the supervisor's pipe.
 * So there is no debugging port, and the supervisor decides what each executor sees.
 */
export class Relay {
  /** How many commands the executor has sent. */
  commands = 0;
  /** It has opened a raw CDP session, through which it could have changed anything. */
  wentRaw = false;
  closed = false;
  private readonly cdp: CdpConnection;
  private readonly tabs: Tabs;
  private readonly owner: RelayOwner;
  private readonly rootId: string;
  private readonly sessions = new Map<string, { targetId: string; parentId?: string }>();
  private readonly ownContexts = new Set<string | undefined>();
  /** The tabs with a `Page.navigate` that has no answer yet, by the command's id. */
  private readonly navigations = new Map<number | undefined, Tab>();
  /** Sessions on pages that were there before the executor, until it has sent its default media. */
  private readonly joining = new Set<string | undefined>();
  private readonly watchedReplies = new Map<number | undefined, (result: never) => void>();

  static async open(cdp: CdpConnection, tabs: Tabs, owner: RelayOwner): Promise<Relay> {
    const { sessionId } = await cdp.root.send("Target.attachToBrowserTarget");
    return new Relay(cdp, tabs, owner, sessionId);
  }

  private constructor(cdp: CdpConnection, tabs: Tabs, owner: RelayOwner, rootId: string) {
    this.cdp = cdp;
    this.tabs = tabs;
    this.owner = owner;
    this.rootId = rootId;
    cdp.route(rootId, this.receive);
  }

  send(message: CdpMessage): void {
    if (this.closed) return;
    this.commands++;
    const { id, method, sessionId } = message;
    if (method === "Emulation.setEmulatedMedia" && this.joining.delete(sessionId)) {
      // It would undo what another executor emulates there.
      this.owner.deliver(Buffer.from(JSON.stringify({ id, sessionId, result: {} })));
      return;
    }
    if (message.sessionId === undefined) this.noteBrowserCommand(message);
    else this.noteTabCommand(message);
    this.cdp.write({ id, method, params: message.params, sessionId: sessionId ?? this.rootId });
  }

  isNavigating(tab: Tab): boolean {
    return [...this.navigations.values()].includes(tab);
  }

  /** Shows the executor a tab as if it were new. Playwright never forgets that one has crashed. */
  async reattach(tab: Tab): Promise<void> {
    for (const [sessionId, { targetId, parentId }] of [...this.sessions]) {
      if (targetId === tab.id && parentId === this.rootId)
        await this.command(this.rootId, "Target.detachFromTarget", { sessionId });
    }
    await this.command(this.rootId, "Target.attachToTarget", { targetId: tab.id, flatten: true });
  }

  /** Chromium then drops the executor's sessions, contexts, routes and overrides. */
  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    this.forget(this.rootId);
    await this.cdp.root.trySend("Target.detachFromTarget", { sessionId: this.rootId });
  }

  private noteBrowserCommand({ id, method, params }: CdpMessage): void {
    if (method === "Target.attachToBrowserTarget") this.wentRaw = true;
    if (method === "Target.disposeBrowserContext") {
      const { browserContextId } = params as Protocol.Target.DisposeBrowserContextRequest;
      this.ownContexts.delete(browserContextId);
    }
    if (method === "Target.createBrowserContext") {
      this.watchedReplies.set(id, (made: Protocol.Target.CreateBrowserContextResponse) =>
        this.ownContexts.add(made.browserContextId),
      );
    }
    if (method === "Target.createTarget") {
      this.watchedReplies.set(id, (made: Protocol.Target.CreateTargetResponse) => {
        const tab = this.tabs.get(made.targetId);
        if (tab) this.owner.broughtToFront(tab);
      });
    }
  }

  private noteTabCommand({ id, sessionId, method = "", params }: CdpMessage): void {
    const tab = this.tabOf(sessionId);
    if (!tab) return;
    if (DRIVING.test(method)) this.owner.drove(tab);
    if (method === "Page.navigate") this.navigations.set(id, tab);
    if (method === "Page.bringToFront") this.owner.broughtToFront(tab);
    if (method === "Emulation.setDeviceMetricsOverride") {
      const { width, height } = params as Viewport;
      if (width && height) this.owner.resized(tab, { width, height });
    }
  }

  private readonly receive = (message: CdpMessage, raw: Buffer): void => {
    if (this.admits(message)) this.owner.deliver(raw);
  };

  private admits({ id, method, params, result, sessionId }: CdpMessage): boolean {
    switch (method) {
      case undefined:
        if (result) this.watchedReplies.get(id)?.(result as never);
        this.watchedReplies.delete(id);
        this.navigations.delete(id);
        return true;
      case "Target.attachedToTarget":
        return this.attached(params as Protocol.Target.AttachedToTargetEvent, sessionId);
      case "Target.detachedFromTarget":
        return this.forget((params as Protocol.Target.DetachedFromTargetEvent).sessionId);
      case "Page.javascriptDialogOpening": {
        // Playwright dismisses a dialog that it has no listener for, so only one executor may hear.
        const tab = this.tabOf(sessionId);
        return !tab || this.owner.answersDialog(tab);
      }
      default:
        return true;
    }
  }

  private attached(
    { sessionId, targetInfo: info, waitingForDebugger }: Protocol.Target.AttachedToTargetEvent,
    parentId?: string,
  ): boolean {
    const resume = (): Promise<unknown> =>
      this.command(sessionId, "Runtime.runIfWaitingForDebugger");
    const isVisible =
      parentId !== this.rootId ||
      info.type === "browser" ||
      (!this.tabs.isHelper(info) &&
        (this.tabs.inContext(info) || this.ownContexts.has(info.browserContextId)));
    if (isVisible) {
      this.sessions.set(sessionId, { targetId: info.targetId, parentId });
      this.cdp.route(sessionId, this.receive);
      if (waitingForDebugger) setTimeout(() => this.sessions.has(sessionId) && resume(), PAUSE_MS);
      else if (info.type !== "browser" && this.tabs.inContext(info)) this.joining.add(sessionId);
    } else {
      void resume();
      void this.command(this.rootId, "Target.detachFromTarget", { sessionId });
    }
    return isVisible;
  }

  private forget(sessionId: string): boolean {
    this.cdp.unroute(sessionId);
    this.joining.delete(sessionId);
    for (const [childId, { parentId }] of this.sessions)
      if (parentId === sessionId) this.forget(childId);
    return this.sessions.delete(sessionId);
  }

  private tabOf(sessionId = ""): Tab | undefined {
    return this.tabs.get(this.sessions.get(sessionId)?.targetId);
  }

  private command(sessionId: string, method: string, params?: object): Promise<unknown> {
    return new Promise((resolve) => this.cdp.request({ sessionId, method, params }, resolve));
  }
}
