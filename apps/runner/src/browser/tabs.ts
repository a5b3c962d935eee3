import type { Protocol } from "devtools-protocol";
import type { CdpSession } from "./cdp.ts";
import { Tab, Target } from "./target.ts";

const WORKERS = ["worker", "shared_worker", "service_worker"];
const AUTO_ATTACH = { autoAttach: true, waitForDebuggerOnStart: true, flatten: true };

/**
 * Called while a new target is still paused. Commands that it sends before its first `await` take
 * effect before any of the target's script runs. Their replies may come only after that.
 */
export type AttachHook = (target: Target) => unknown;

/** A blank tab that no executor sees, that no hook is called for, and that is in no list. */
export interface HelperTab {
  id: string;
  session: CdpSession;
  close(): Promise<void>;
}

/** The tabs, frames and workers of the browser context in use. */
export class Tabs {
  readonly browser: CdpSession;
  /** Undefined for a session, which has the browser's default context; a throwaway call's otherwise. */
  contextId: string | undefined;
  private defaultContextId: string | undefined;
  private readonly bySession = new Map<string | undefined, Target>();
  private readonly helpers = new Map<string, CdpSession | undefined>();
  private helperIsNext = false;
  private readonly attachHooks: AttachHook[] = [];
  private readonly detachHooks: ((target: Target) => void)[] = [];
  private ordered: Tab[] = [];
  private chosen: Tab | undefined;
  private opening: Promise<Tab> | undefined;

  constructor(browser: CdpSession) {
    this.browser = browser;
  }

  async start(): Promise<void> {
    await this.watch(this.browser);
  }

  /** In the order in which they were opened. */
  list(): readonly Tab[] {
    return this.ordered;
  }

  /** Every tab, frame in another process, and worker. */
  targets(): Target[] {
    return [...this.bySession.values()];
  }

  get(targetId: string | undefined): Tab | undefined {
    return this.ordered.find(({ id }) => id === targetId);
  }

  /** The tab last activated, else the newest that no named executor owns. */
  get active(): Tab | undefined {
    return this.chosen ?? this.ordered.findLast(({ owner }) => owner === undefined);
  }

  activate(tab: Tab): void {
    this.chosen = tab;
  }

  /** Also calls the hook for the targets that there already are. */
  onAttach(hook: AttachHook): void {
    this.attachHooks.push(hook);
    for (const target of this.targets())
      target.ready = Promise.allSettled([target.ready, hook(target)]);
  }

  onDetach(hook: (target: Target) => void): void {
    this.detachHooks.push(hook);
  }

  /** Opens a blank tab, and leaves the active one active. */
  async open(owner?: string): Promise<Tab> {
    this.chosen = this.active;
    const tab = this.get(await this.create());
    if (!tab) throw new Error("A new tab was closed at once");
    tab.owner = owner;
    await tab.ready;
    return tab;
  }

  /** The active tab, opened if there is none. */
  async ensureActive(): Promise<Tab> {
    if (!this.opening && this.active) return this.active;
    this.opening ??= this.open().finally(() => {
      this.opening = undefined;
    });
    return this.opening;
  }

  async close(tab: Tab): Promise<void> {
    await this.browser.trySend("Target.closeTarget", { targetId: tab.id });
    this.forget(tab);
  }

  async openHelper(): Promise<HelperTab> {
    // A tab is attached before its id is given, and commands are handled in order, so the helper is
    // the first page to be attached after this.
    this.browser.whenReached(() => {
      this.helperIsNext = true;
    });
    const id = await this.create().finally(() => {
      this.helperIsNext = false;
    });
    const session = this.helpers.get(id);
    if (!session) throw new Error("A helper tab was closed at once");
    const close = async (): Promise<void> => {
      await this.browser.trySend("Target.closeTarget", { targetId: id });
    };
    return { id, session, close };
  }

  isHelper({ targetId, type, openerId }: Protocol.Target.TargetInfo): boolean {
    if (this.helperIsNext && type === "page" && !openerId) {
      this.helperIsNext = false;
      this.helpers.set(targetId, undefined);
    }
    return this.helpers.has(targetId);
  }

  inContext({ browserContextId }: Protocol.Target.TargetInfo): boolean {
    this.defaultContextId ??= browserContextId;
    return browserContextId === (this.contextId ?? this.defaultContextId);
  }

  /** Moves on to another context. The tabs of the last one are closed. */
  async useContext(contextId: string): Promise<void> {
    this.contextId = contextId;
    await Promise.all(this.ordered.map((tab) => this.close(tab)));
  }

  private async create(): Promise<string> {
    const params = { url: "about:blank", browserContextId: this.contextId };
    return (await this.browser.send("Target.createTarget", params)).targetId;
  }

  private watch(session: CdpSession, parent?: Target): Promise<unknown> {
    session.on("Target.attachedToTarget", (event) => this.attach(session, event, parent));
    session.on("Target.detachedFromTarget", ({ sessionId, targetId = "" }) => {
      this.helpers.get(targetId)?.dispose();
      this.helpers.delete(targetId);
      const target = this.bySession.get(sessionId);
      if (target) this.forget(target);
    });
    // A service worker is attached once, by the browser, and not again by each page that it serves.
    const filter = parent && [{ type: "iframe" }, { type: "worker" }];
    return session.send("Target.setAutoAttach", { ...AUTO_ATTACH, filter });
  }

  private attach(
    via: CdpSession,
    { sessionId, targetInfo: info }: Protocol.Target.AttachedToTargetEvent,
    parent?: Target,
  ): void {
    if (info.type === "browser") return;
    const session = via.child(sessionId);
    if (this.isHelper(info)) {
      this.helpers.set(info.targetId, session);
      void session.trySend("Runtime.runIfWaitingForDebugger");
    } else if (parent || (this.inContext(info) && WORKERS.includes(info.type))) {
      this.adopt(new Target(info, session, parent));
    } else if (info.type === "page" && this.inContext(info)) {
      const tab = new Tab(info, session);
      const { active } = this;
      // As in a window, a popup comes to the front only from the tab that is in front.
      this.chosen = active && tab.openerId === active.id ? tab : active;
      this.ordered = [...this.ordered, tab];
      this.adopt(tab);
    } else {
      void letGo(via, session);
    }
  }

  private adopt(target: Target): void {
    const { session } = target;
    this.bySession.set(session.id, target);
    const isDocument = !WORKERS.includes(target.type);
    target.ready = Promise.allSettled([
      isDocument && session.send("Page.enable"),
      // Nobody reads bodies through this session, so none is kept.
      session.send("Network.enable", { maxTotalBufferSize: 1, maxResourceBufferSize: 1 }),
      this.watch(session, target),
      ...this.attachHooks.map(async (hook) => hook(target)),
      session.send("Runtime.runIfWaitingForDebugger"),
    ]);
  }

  private forget(target: Target): void {
    if (!this.bySession.delete(target.session.id)) return;
    for (const other of this.targets()) if (other.parent === target) this.forget(other);
    target.session.dispose();
    this.ordered = this.ordered.filter((tab) => tab !== target);
    if (target === this.chosen) this.chosen = this.get(this.chosen.openerId);
    for (const hook of this.detachHooks) hook(target);
  }
}

/** Lets a paused target run, and hears no more of it. */
export async function letGo(via: CdpSession, session: CdpSession): Promise<void> {
  void session.trySend("Runtime.runIfWaitingForDebugger");
  await via.trySend("Target.detachFromTarget", { sessionId: session.id });
  session.dispose();
}
