import { Deadline } from "@onetake/deadline";
import type { CdpSession } from "../browser/cdp.ts";
import type { HelperTab, Tabs } from "../browser/tabs.ts";
import { StorageFrame } from "./storage-frame.ts";

const HELPER_LINGER_MS = 3000;
const HELPER_OPEN_MS = 10_000;

/** Whether this is the address of a frame of `visit`, which no site hears of. */
export function isStandIn(url: string): boolean {
  return /^https?:\/\/[^/]+\/\.onetake-storage-\d+$/.test(url);
}

/** Answers every request of a tab itself, so that it can be at any origin and no site hears of it. */
export class StandIns {
  private readonly session: CdpSession;
  private readonly frameIds = new Map<string, string>();
  private readonly stopListening: () => void;
  private readonly enabled: Promise<unknown>;
  private lastFrame = 0;

  constructor(session: CdpSession, html = "") {
    this.session = session;
    this.stopListening = session.on("Fetch.requestPaused", ({ requestId, request, frameId }) => {
      this.frameIds.set(request.url, frameId);
      void session.trySend("Fetch.fulfillRequest", {
        requestId,
        responseCode: 200,
        responseHeaders: [{ name: "content-type", value: "text/html; charset=utf-8" }],
        body: Buffer.from(html).toString("base64"),
      });
    });
    this.enabled = Promise.all([
      session.trySend("Network.setBypassServiceWorker", { bypass: true }),
      session.send("Fetch.enable", {}),
    ]);
  }

  /** Works in a new frame of a blank tab. Frames share a process, so each origin costs little. */
  async visit<T>(origin: string, work: (frame: StorageFrame) => Promise<T>): Promise<T> {
    const id = `onetake-storage-${++this.lastFrame}`;
    const src = `${origin}/.${id}`;
    await this.enabled;
    await this.session.send("Runtime.evaluate", {
      expression: `new Promise((onload) => document.documentElement.append(Object.assign(
        document.createElement("iframe"), ${JSON.stringify({ id, src })}, { onload: () => onload() })))`,
      awaitPromise: true,
    });
    try {
      const frameId = this.frameIds.get(src);
      if (!frameId) throw new Error("The browser cannot show this origin");
      return await work(await StorageFrame.enter(this.session, frameId, origin));
    } finally {
      this.frameIds.delete(src);
      const expression = `document.getElementById("${id}").remove()`;
      void this.session.trySend("Runtime.evaluate", { expression });
    }
  }

  async navigate(url: string): Promise<void> {
    await this.enabled;
    await this.session.send("Page.navigate", { url });
    // A page answers only once it has committed.
    await this.session.send("Runtime.evaluate", { expression: "0" });
  }

  async close(): Promise<void> {
    await Promise.all([
      this.session.send("Fetch.disable"),
      this.session.send("Network.setBypassServiceWorker", { bypass: false }),
    ]);
    this.stopListening();
  }
}

interface OpenHelper {
  tab: HelperTab;
  standIns: StandIns;
}

/** Reaches origins that no tab can, in a hidden tab that is closed soon after its last use. */
export class Helper {
  private readonly tabs: Tabs;
  private open: Promise<OpenHelper> | undefined;
  private visitors = 0;
  private closing: NodeJS.Timeout | undefined;

  constructor(tabs: Tabs) {
    this.tabs = tabs;
  }

  async visit<T>(origin: string, work: (frame: StorageFrame) => Promise<T>): Promise<T> {
    clearTimeout(this.closing);
    this.visitors++;
    this.open ??= new Deadline(HELPER_OPEN_MS, "Opening a tab").race(this.start());
    let lingerMs = 0;
    try {
      const result = await (await this.open).standIns.visit(origin, work);
      lingerMs = HELPER_LINGER_MS;
      return result;
    } finally {
      if (--this.visitors === 0) this.closing = setTimeout(() => this.close(), lingerMs).unref();
    }
  }

  private async start(): Promise<OpenHelper> {
    const tab = await this.tabs.openHelper();
    const { session } = tab;
    session.on("Inspector.targetCrashed", () => session.dispose());
    // Service workers are bypassed only while this is on.
    void session.trySend("Network.enable", {});
    return { tab, standIns: new StandIns(session) };
  }

  private close(): void {
    this.open?.then(({ tab }) => tab.close()).catch(() => {});
    this.open = undefined;
  }
}
