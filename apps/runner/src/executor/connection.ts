import { DEFAULT_VIEWPORT } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import type { Channel } from "@onetake/wire";
import {
  type Browser,
  type BrowserContext,
  type ConnectOverCDPTransport,
  chromium,
  type Page,
} from "playwright-core";
import type { CdpMessage } from "../browser/cdp.ts";
import type { Viewport } from "../browser/target.ts";
import type { ExecutorConfig, ExecutorMethods, LaneMethods, View } from "../executor-protocol.ts";
import * as internals from "../playwright/objects.ts";

export type Supervisor = Channel<LaneMethods, ExecutorMethods>;

/** One tab that does not answer must not keep an executor from the others for longer. */
const ATTACH_PATIENCE_MS = 1000;
const OTHER_TABS_PATIENCE_MS = 5000;
const TAB_RECHECK_MS = 250;

/** Playwright's end of the supervisor's relay. */
export class Transport implements ConnectOverCDPTransport {
  onmessage?: (message: object) => void;
  onclose?: () => void;
  private readonly supervisor: Supervisor;
  private browserSessionId: string | undefined;

  constructor(supervisor: Supervisor) {
    this.supervisor = supervisor;
  }

  send(message: CdpMessage): void {
    this.supervisor.notify("cdp", message);
  }

  close(): void {
    this.supervisor.notify("hangUp", null);
    this.onclose?.();
  }

  receive(raw: Buffer): void {
    const message: CdpMessage = JSON.parse(raw.toString());
    // The first message answers Playwright's first command, which was for the browser itself.
    this.browserSessionId ??= message.sessionId;
    if (message.sessionId === this.browserSessionId) message.sessionId = undefined;
    // Playwright counts on the microtasks of one message running before the next comes.
    setImmediate(() => this.onmessage?.(message));
  }
}

/** The browser as user code sees it. */
export class Connection {
  readonly browser: Browser;
  context: BrowserContext;
  private readonly supervisor: Supervisor;
  private readonly pages = new Map<string, Page>();
  private readonly ids = new WeakMap<Page, string>();
  private readonly givenUp = new Set<string>();
  private viewport: Viewport = DEFAULT_VIEWPORT;
  private userAgent: string | undefined;
  private onPage: (() => void) | undefined;

  static async open(
    supervisor: Supervisor,
    transport: Transport,
    config: ExecutorConfig,
  ): Promise<Connection> {
    const options = {
      artifactsDir: config.downloadsDir,
      isLocal: true,
      maxPageAttachTime: ATTACH_PATIENCE_MS,
    };
    const browser = await chromium.connectOverCDP(transport, options);
    internals.setRequestProxy(browser, config.proxyUrl);
    if (config.ffmpeg) internals.setFfmpeg(config.ffmpeg);
    return new Connection(supervisor, browser);
  }

  private constructor(supervisor: Supervisor, browser: Browser) {
    this.supervisor = supervisor;
    this.browser = browser;
    this.context = this.adopt(browser.contexts()[0] as BrowserContext);
  }

  /** False once user code has closed the browser or its context. */
  get isUsable(): boolean {
    return this.browser.contexts().includes(this.context) && this.browser.isConnected();
  }

  hasCrashed(page: Page): boolean {
    return !page.isClosed() && this.pages.get(this.ids.get(page) ?? "") !== page;
  }

  /** Leaves `context` a new one, and the only one. Gives its id. */
  async renewContext(): Promise<string> {
    const closing = this.browser.contexts().map((old) => {
      return internals.contextIdOf(old) ? old.close() : internals.hideContext(this.browser, old);
    });
    const [context] = await Promise.all([this.browser.newContext({ viewport: null }), ...closing]);
    this.context = this.adopt(context);
    this.userAgent = undefined;
    return internals.contextIdOf(context);
  }

  /** Brings Playwright into line with the supervisor's view, and gives the lane's page. */
  async enter(firstView: View, callMs = Number.POSITIVE_INFINITY): Promise<Page> {
    return (
      this.enterIfCaughtUp(firstView) ??
      this.catchUp(firstView, Math.min(OTHER_TABS_PATIENCE_MS, callMs / 3))
    );
  }

  /** The lane's page as of now, after making `activate` the active tab. */
  async currentPage(activate?: Page): Promise<Page> {
    const request = { activate: activate && this.ids.get(activate) };
    return this.enter((await this.supervisor.request("view", request)).value);
  }

  /** Waits until Playwright has the tabs, so that `context.pages()` is whole. They may close meanwhile. */
  private async catchUp(firstView: View, patienceMs: number): Promise<Page> {
    const patience = new Deadline(patienceMs, "Attaching to the tabs");
    for (let view = firstView; ; view = (await this.supervisor.request("view", {})).value) {
      if (patience.expired)
        for (const tab of view.tabs) if (this.awaits(tab)) this.givenUp.add(tab.id);
      const page = this.enterIfCaughtUp(view);
      if (page) return page;
      await new Promise<void>((resolve) => {
        this.onPage = resolve;
        setTimeout(resolve, TAB_RECHECK_MS);
      });
      if (!this.isUsable) throw new Error("The browser has been closed");
    }
  }

  private awaits({ id, blocked }: View["tabs"][number]): boolean {
    return !blocked && !this.pages.has(id) && !this.givenUp.has(id);
  }

  private enterIfCaughtUp(view: View): Page | undefined {
    const page = this.pages.get(view.tabId);
    if (!page || view.tabs.some((tab) => this.awaits(tab))) return undefined;

    this.viewport = view.viewport;
    if (view.userAgent !== this.userAgent)
      internals.setRequestUserAgent(this.context, view.userAgent);
    this.userAgent = view.userAgent;
    const known = new Set<Page>();
    for (const { id, viewport = view.viewport } of view.tabs) {
      const each = this.pages.get(id);
      if (!each) continue;
      internals.reportViewport(each, viewport);
      known.add(each);
    }
    internals.putPagesFirst(this.context, known);
    return page;
  }

  private adopt(context: BrowserContext): BrowserContext {
    internals.abortRoutesThatThrow(context);
    for (const page of context.pages()) this.add(page);
    internals.onPage(context, (page) => this.add(page));
    return context;
  }

  private add(page: Page): void {
    if (page.isClosed()) return;
    const id = internals.targetIdOf(page);
    this.pages.set(id, page);
    this.ids.set(page, id);
    internals.reportViewport(page, this.viewport);
    internals.abortRoutesThatThrow(page);
    internals.onCloseOrCrash(page, () => this.pages.get(id) === page && this.pages.delete(id));
    this.onPage?.();
  }
}
