import type { Protocol } from "devtools-protocol";
import type { CdpSession } from "./cdp.ts";

export interface Viewport {
  width: number;
  height: number;
}

/** A page, a frame in another process, or a worker, with the supervisor's own session on it. */
export class Target {
  readonly id: string;
  /** `page`, `iframe`, `worker`, `shared_worker` or `service_worker`. */
  readonly type: string;
  readonly session: CdpSession;
  readonly parent: Target | undefined;
  url: string;
  /** Resolves once every attach hook has finished. Never rejects. */
  ready: Promise<unknown> = Promise.resolve();

  constructor(info: Protocol.Target.TargetInfo, session: CdpSession, parent?: Target) {
    this.id = info.targetId;
    this.type = info.type;
    this.url = info.url;
    this.session = session;
    this.parent = parent;
  }

  /** The tab that this is, or is part of. Shared and service workers have none. */
  get tab(): Tab | undefined {
    return this.parent?.tab;
  }
}

export class Tab extends Target {
  readonly openerId: string | undefined;
  /** The named executor whose tab this is. */
  owner: string | undefined;
  /** Set where this tab's differs from the session's. */
  viewport: Viewport | undefined;
  /** Whether loading `url` again would repeat no form. */
  fromGet = true;
  // While any of these three holds, commands for the page itself are not answered.
  crashed = false;
  navigating = false;
  dialogOpen = false;
  private request: { loaderId: string; method: string } | undefined;

  constructor(info: Protocol.Target.TargetInfo, session: CdpSession) {
    super(info, session);
    this.openerId = info.openerId;
    this.url ||= "about:blank";
    this.followNavigations();
    session.on("Page.javascriptDialogOpening", () => {
      this.dialogOpen = true;
    });
    session.on("Page.javascriptDialogClosed", () => {
      this.dialogOpen = false;
    });
    session.on("Inspector.targetCrashed", () => {
      this.crashed = true;
      this.navigating = false;
      session.failPending("The tab crashed");
    });
    session.on("Inspector.targetReloadedAfterCrash", () => {
      this.crashed = false;
    });
  }

  override get tab(): Tab {
    return this;
  }

  private followNavigations(): void {
    const { session } = this;
    session.on("Page.frameStartedNavigating", ({ frameId, navigationType }) => {
      if (frameId === this.id && !/samedocument/i.test(navigationType)) this.navigating = true;
    });
    session.on("Page.frameStoppedLoading", ({ frameId }) => {
      if (frameId === this.id) this.navigating = false;
    });
    session.on("Network.requestWillBeSent", ({ type, frameId, loaderId, request }) => {
      if (type === "Document" && frameId === this.id)
        this.request = { loaderId, method: request.method };
    });
    session.on("Page.frameNavigated", ({ frame }) => {
      if (frame.id !== this.id) return;
      this.navigating = false;
      this.url = frame.unreachableUrl ?? frame.url + (frame.urlFragment ?? "");
      // A web page whose request went unseen may have come from a form.
      this.fromGet =
        this.request?.loaderId === frame.loaderId
          ? this.request.method === "GET"
          : !this.url.startsWith("http");
    });
    session.on("Page.navigatedWithinDocument", ({ frameId, url }) => {
      if (frameId === this.id) this.url = url;
    });
  }
}
