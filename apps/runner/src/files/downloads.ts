import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join, parse } from "node:path";
import { type Deferred, deferred } from "@onetake/deadline";
import type { Protocol } from "devtools-protocol";
import type { Tabs } from "../browser/tabs.ts";
import { DownloadClicks } from "./download-clicks.ts";
import { type EndedCall, lineageOf } from "./ownership.ts";
import { overFileLimit } from "./survey.ts";

/** Leaves room, within a file name's 255 bytes, for an extension and a number. */
const MAX_STEM_BYTES = 200;
const MAX_EXTENSION_BYTES = 40;

export interface DownloadListener {
  arrived(download: Download, path: string): void;
  lost(download: Download, reason: string): void;
}

export interface Download {
  begunAt: number;
  /** As the site suggests it. */
  name: string;
  /** The tab that it came from, and those that opened that one. Empty if that is not known. */
  tabIds: string[];
  ended: Deferred<void>;
}

/** The browser's downloads. Each stays where Playwright expects it, under the browser's own id. */
export class Downloads {
  readonly folder: string;
  private readonly tabs: Tabs;
  private readonly maxBytes: number;
  private readonly listener: DownloadListener;
  private readonly clicks: DownloadClicks;
  private readonly running = new Map<string, Download>();
  /** The paths of those that have ended and are not kept. */
  private readonly unwanted = new Set<string>();

  constructor(tabs: Tabs, folder: string, maxBytes: number, listener: DownloadListener) {
    this.tabs = tabs;
    this.folder = folder;
    this.maxBytes = maxBytes;
    this.listener = listener;
    this.clicks = new DownloadClicks(tabs);
    mkdirSync(folder, { recursive: true });
    tabs.browser.on("Browser.downloadWillBegin", ({ guid, frameId, suggestedFilename: name }) => {
      // A download that is resumed begins again.
      if (this.running.has(guid)) return;
      const source = tabs.targets().find(({ id }) => id === frameId);
      const tabIds = lineageOf(tabs, source?.tab);
      this.clicks.answer(tabIds);
      this.running.set(guid, { begunAt: performance.now(), name, tabIds, ended: deferred() });
    });
    tabs.browser.on("Browser.downloadProgress", (event) => this.onProgress(event));
  }

  get anyRunning(): boolean {
    return this.running.size > 0;
  }

  /** Chromium forgets where downloads go whenever an executor that had told it goes. */
  async claim(): Promise<void> {
    await this.tabs.browser.trySend("Browser.setDownloadBehavior", {
      behavior: "allowAndName",
      browserContextId: this.tabs.contextId,
      downloadPath: this.folder,
      eventsEnabled: true,
    });
  }

  /** Waits for the downloads that a call began, and gives the names of those that still run. */
  async finish(call: EndedCall): Promise<string[]> {
    const { mark, deadline, signal, isOwn } = call;
    await this.clicks.answered(call);
    const pending = (): Download[] =>
      [...this.running.values()].filter((d) => d.begunAt >= mark && isOwn(d.tabIds));
    if (pending().length > 0) {
      const ended = Promise.all(pending().map((download) => download.ended.promise));
      await deadline.outlasts(ended, signal);
    }
    return pending().map(({ name }) => name);
  }

  /** Leaves a download's file for `deleteDiscarded`, since code may still want it by its path. */
  discard(path: string): void {
    this.unwanted.add(path);
  }

  deleteDiscarded(): void {
    for (const path of this.unwanted) {
      this.unwanted.delete(path);
      rmSync(path, { recursive: true, force: true });
    }
  }

  /** Forgets those that still run, and deletes those that ended. */
  clear(): void {
    this.running.clear();
    this.clicks.clear();
    emptyFolder(this.folder);
  }

  private onProgress(event: Protocol.Browser.DownloadProgressEvent): void {
    const { guid, state, receivedBytes, totalBytes } = event;
    const download = this.running.get(guid);
    const path = join(this.folder, guid);
    const isTooLarge = Math.max(receivedBytes, totalBytes) > this.maxBytes;
    if (isTooLarge && state === "completed") this.discard(path);
    if (!download) return;
    // It goes on, since code may want it by its path.
    if (isTooLarge) {
      this.listener.lost(download, overFileLimit(this.maxBytes));
    } else if (state === "completed") this.listener.arrived(download, path);
    else if (state === "canceled")
      this.listener.lost(download, "its download failed or was cancelled");
    else return;
    this.running.delete(guid);
    download.ended.resolve();
  }
}

export function emptyFolder(folder: string): void {
  for (const name of readdirSync(folder, "buffer")) {
    rmSync(Buffer.concat([Buffer.from(`${folder}/`), name]), { recursive: true, force: true });
  }
}

/** A safe name like the suggested one. As in a browser, a second `a.csv` is `a (1).csv`. */
export function freeName(suggested: string, isTaken: (name: string) => boolean): string {
  const safe = suggested.replace(/[/\\\p{Cc}\p{Cs}]/gu, "_").replace(/^\.+/, "") || "download";
  const { name, ext } = parse(safe);
  const [stem, extension] = [clip(name, MAX_STEM_BYTES), clip(ext, MAX_EXTENSION_BYTES)];
  let candidate = `${stem}${extension}`;
  for (let copy = 1; isTaken(candidate); copy++) candidate = `${stem} (${copy})${extension}`;
  return candidate;
}

function clip(text: string, maxBytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(maxBytes)).read);
}
