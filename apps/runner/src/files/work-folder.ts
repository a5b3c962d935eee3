import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { CHUNK_BYTES, type DroppedFile, isFileName, limitSetting } from "@onetake/contract";
import { Loop } from "@onetake/deadline";
import type { BootConfig, Changes } from "@onetake/wire";
import type { Tabs } from "../browser/tabs.ts";
import { type Emit, isEmpty, noChanges } from "../state/changes.ts";
import { Activity } from "./activity.ts";
import { type Download, Downloads, emptyFolder, freeName } from "./downloads.ts";
import type { EndedCall } from "./ownership.ts";
import { STAGING_PREFIX, type Survey, stampOf, survey } from "./survey.ts";

const BACKGROUND_PASS_MS = 1500;
const MAX_DROPPED_NAMED = 100;
const MAX_ENDED_DOWNLOADS = 10_000;
const { O_RDONLY, O_WRONLY, O_CREAT, O_TRUNC, O_NOFOLLOW, O_NONBLOCK } = fs.constants;

/** The names of the downloads that ended while a call ran, and of its own that did not. */
export interface Downloaded {
  own: string[];
  others: string[];
  unfinished: string[];
}

/** User code's working folder. Tells the worker what changes in it, and reads and writes it. */
export class WorkFolder {
  private readonly config: BootConfig;
  private readonly emit: Emit;
  private readonly activity: Activity;
  private readonly downloads: Downloads;
  /** The stamps of the files that the worker knows of, and of those that it was told are dropped. */
  private readonly kept = new Map<string, string>();
  private dropped = new Map<string, string>();
  /** Where Playwright's copy is, of each file that was downloaded. */
  private readonly originals = new Map<string, string>();
  private lostDownloads: DroppedFile[] = [];
  private endedDownloads: { name: string; tabIds: string[]; at: number }[] = [];
  private hasSubfolders = false;
  private isInUse = false;

  constructor(tabs: Tabs, config: BootConfig, emit: Emit) {
    this.config = config;
    this.emit = emit;
    this.activity = new Activity(config.workDir);
    this.downloads = new Downloads(
      tabs,
      join(config.scratchDir, "downloads"),
      config.limits.fileBytes,
      {
        arrived: (download, path) => this.takeDownload(download, path),
        lost: (download, reason) => this.loseDownload(download, reason),
      },
    );
    // A file that is still being written would only have to be sent again.
    const pass = async (): Promise<void> => {
      if (this.activity.quietMs >= BACKGROUND_PASS_MS) await this.collect();
    };
    new Loop(BACKGROUND_PASS_MS, pass, () => {});
  }

  /** Executors give this to Playwright as its `artifactsDir`. */
  get downloadsDir(): string {
    return this.downloads.folder;
  }

  get isDownloading(): boolean {
    return this.downloads.anyRunning;
  }

  claimDownloads(): Promise<void> {
    return this.downloads.claim();
  }

  /** Whether any call is running. Its code may use a download that is dropped. */
  setInUse(isInUse: boolean): void {
    this.isInUse = isInUse;
    this.deleteDroppedDownloads();
  }

  /** A moment, from which on a download counts as a call's own. */
  mark(): number {
    return performance.now();
  }

  /** Sends what has changed, after the downloads that `call` began. */
  async collectAfter(call: EndedCall): Promise<Downloaded> {
    const unfinished = (await this.downloads.finish(call)).slice(0, MAX_DROPPED_NAMED);
    await this.collect();
    const downloaded: Downloaded = { own: [], others: [], unfinished };
    const before = this.endedDownloads.findLastIndex(({ at }) => at < call.mark);
    for (const { name, tabIds } of this.endedDownloads.slice(before + 1))
      downloaded[call.isOwn(tabIds) ? "own" : "others"].push(name);
    return downloaded;
  }

  /** Sends what has changed. */
  async collect(): Promise<void> {
    await this.activity.catchUp();
    const changes = noChanges();
    changes.droppedFiles = this.lostDownloads.splice(0);
    const written = this.activity.take();
    // Subfolders are not watched.
    if (written || this.hasSubfolders) this.compare(written, changes);
    const unnamed = changes.droppedFiles.splice(MAX_DROPPED_NAMED).length;
    if (unnamed > 0) changes.droppedFiles.push({ name: "…", reason: `and ${unnamed} more` });
    if (!isEmpty(changes)) this.emit(changes);
    this.deleteDroppedDownloads();
  }

  read(name: string, offset: number): { size: number; bytes: Buffer } {
    // Without O_NONBLOCK, opening a pipe would wait for its writer.
    const descriptor = fs.openSync(this.pathOf(name), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    try {
      const stats = fs.fstatSync(descriptor);
      if (!stats.isFile()) throw new Error(`${name} is not a regular file`);
      const chunk = Buffer.allocUnsafe(Math.max(0, Math.min(CHUNK_BYTES, stats.size - offset)));
      const length = fs.readSync(descriptor, chunk, 0, chunk.length, offset);
      return { size: stats.size, bytes: chunk.subarray(0, length) };
    } finally {
      fs.closeSync(descriptor);
    }
  }

  write(name: string, offset: number, last: boolean, bytes: Buffer): void {
    const staged = this.stagingPathOf(name);
    const flags = O_WRONLY | O_NOFOLLOW | O_NONBLOCK | (offset === 0 ? O_CREAT | O_TRUNC : 0);
    const descriptor = fs.openSync(staged, flags);
    try {
      for (let done = 0; done < bytes.length; ) {
        done += fs.writeSync(descriptor, bytes, done, bytes.length - done, offset + done);
      }
    } finally {
      fs.closeSync(descriptor);
    }
    if (!last) return;
    this.remove(name);
    this.kept.set(name, stampOf(fs.lstatSync(staged, { bigint: true })));
    fs.renameSync(staged, this.pathOf(name));
  }

  remove(name: string): void {
    fs.rmSync(this.pathOf(name), { recursive: true, force: true });
    this.forget(name);
  }

  /** Leaves nothing of one throwaway call for the next, and tells the worker nothing. */
  empty(): void {
    emptyFolder(this.config.workDir);
    this.downloads.clear();
    this.kept.clear();
    this.dropped.clear();
    this.originals.clear();
    this.lostDownloads = [];
    this.endedDownloads = [];
  }

  private compare(written: Set<string> | undefined, changes: Changes): void {
    const { entries, hasSubfolders } = this.survey();
    this.hasSubfolders = hasSubfolders;
    for (const name of this.kept.keys()) {
      // One that can no longer be kept is still there, so its stored version stays.
      if (entries.has(name)) continue;
      this.forget(name);
      changes.removedFiles.push(name);
    }
    const { sessionFiles } = this.config.limits;
    const overCount = `it is past the limit of ${sessionFiles} files set by ${limitSetting("sessionFiles")}`;
    const dropped = new Map<string, string>();
    for (const [name, { stamp, objection }] of entries) {
      const hasRoom = this.kept.has(name) || this.kept.size < sessionFiles;
      const reason = objection ?? (hasRoom ? undefined : overCount);
      const isNews = (reason ? this.dropped : this.kept).get(name) !== stamp || written?.has(name);
      (reason ? dropped : this.kept).set(name, stamp);
      if (isNews && reason) changes.droppedFiles.push({ name, reason });
      else if (isNews) changes.files.push(name);
    }
    this.dropped = dropped;
    for (const [name, original] of this.originals) {
      if (this.kept.has(name)) continue;
      this.originals.delete(name);
      this.downloads.discard(original);
    }
  }

  /** They are held in memory, and count against the sandbox's limit. */
  private deleteDroppedDownloads(): void {
    if (this.isInUse) return;
    try {
      this.downloads.deleteDiscarded();
    } catch {
      // Code may have locked a folder, which is no reason to fail its call.
    }
  }

  /** Code may have removed the folder itself, or locked it, and its watch is then lost. */
  private survey(): Survey {
    const { workDir, limits } = this.config;
    try {
      return survey(workDir, limits.fileBytes);
    } catch {
      this.activity.distrust();
      fs.mkdirSync(workDir, { recursive: true });
      fs.chmodSync(workDir, 0o700);
      return survey(workDir, limits.fileBytes);
    }
  }

  /** Done before the executors hear that the download ended, so that none can have deleted it. */
  private takeDownload(download: Download, original: string): void {
    try {
      const taken = new Set(fs.readdirSync(this.config.workDir));
      const name = freeName(download.name, (candidate) => taken.has(candidate));
      const { COPYFILE_EXCL, COPYFILE_FICLONE } = fs.constants;
      fs.copyFileSync(original, this.pathOf(name), COPYFILE_EXCL | COPYFILE_FICLONE);
      const replaced = this.originals.get(name);
      if (replaced) this.downloads.discard(replaced);
      this.originals.set(name, original);
      this.noteEnd(name, download);
    } catch (error) {
      const reason = `it could not be put in the working folder: ${(error as Error).message}`;
      this.downloads.discard(original);
      this.loseDownload(download, reason);
    }
  }

  private loseDownload(download: Download, reason: string): void {
    this.lostDownloads.push({ name: download.name, reason });
    this.noteEnd(download.name, download);
  }

  private noteEnd(name: string, { tabIds }: Download): void {
    const count = this.endedDownloads.push({ name, tabIds, at: performance.now() });
    if (count > MAX_ENDED_DOWNLOADS) this.endedDownloads.shift();
  }

  private forget(name: string): void {
    const original = this.originals.get(name);
    if (original) fs.rmSync(original, { recursive: true, force: true });
    this.originals.delete(name);
    this.kept.delete(name);
  }

  private pathOf(name: string): string {
    if (!isFileName(name)) throw new Error(`${JSON.stringify(name)} is not a file name`);
    return join(this.config.workDir, name);
  }

  private stagingPathOf(name: string): string {
    return this.pathOf(STAGING_PREFIX + createHash("sha256").update(name).digest("hex"));
  }
}
