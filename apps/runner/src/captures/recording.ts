import { randomUUID } from "node:crypto";
import { copyFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { MAX_CAPTURE_MS } from "@onetake/contract";
import { Deadline, deferred } from "@onetake/deadline";
import { Child } from "@onetake/process";
import type { BootConfig } from "@onetake/wire";
import type { Tabs } from "../browser/tabs.ts";
import type { Tab, Viewport } from "../browser/target.ts";
import { StepError } from "../steps/step-error.ts";

const FRAMES_PER_SEC = 10;
const MAX_SIDE_PIXELS = 1920;
const FIRST_FRAME_MS = 5000;
const ENCODER_END_MS = 8000;
/** ffmpeg stops only after it has passed the size that it was given. */
const SHARE_OF_FILE_LIMIT = 0.9;

export interface Recorded {
  file: string;
  duration_ms: number;
  /** It ended by itself, at the limit of a capture's length or of a file's size. */
  truncated?: true;
}

/** Films whichever tab is active. Chromium sends a frame only on a change, so the last is repeated. */
export class Recording {
  readonly deadline = new Deadline(MAX_CAPTURE_MS, "The recording");
  readonly file: string;
  private readonly tabs: Tabs;
  private readonly workDir: string;
  private readonly draft: string;
  private readonly size: Viewport;
  private readonly encoder: Child;
  private readonly ticker: NodeJS.Timeout;
  private readonly firstFrame = deferred();
  private filmed: { tab: Tab; stopListening(): void } | undefined;
  private frame: Buffer | undefined;
  private firstFrameAt = 0;
  private framesWritten = 0;
  private ending: Promise<Recorded> | undefined;

  constructor(tabs: Tabs, config: BootConfig & { ffmpeg: string }, file: string, view: Viewport) {
    this.tabs = tabs;
    this.file = file;
    this.workDir = config.workDir;
    this.draft = join(config.scratchDir, `${randomUUID()}.webm`);
    this.size = videoSize(view);
    const maxBytes = Math.floor(config.limits.fileBytes * SHARE_OF_FILE_LIMIT);
    this.encoder = new Child(config.ffmpeg, encoderArguments(this.size, maxBytes, this.draft), {
      stdio: ["pipe", "ignore", "pipe"],
    });
    // How the encoder ended is told by its exit.
    this.encoder.process.stdin?.on("error", () => {});
    void this.encoder.exited.then(() => this.endEarly());
    this.ticker = setInterval(() => this.tick(), 1000 / FRAMES_PER_SEC);
    this.follow(tabs.active);
  }

  get isLive(): boolean {
    return this.ending === undefined;
  }

  /** Resolves once there is a picture, so that all that happens next is in the video. */
  async started(): Promise<void> {
    await new Deadline(FIRST_FRAME_MS, "The first frame").outlasts(this.firstFrame.promise);
  }

  /** Puts the video among the session's files. A second call gives the same outcome. */
  finish(truncated?: true): Promise<Recorded> {
    this.ending ??= this.encodeRest(truncated).finally(() => rm(this.draft, { force: true }));
    return this.ending;
  }

  async discard(): Promise<void> {
    await this.encoder.kill();
    await this.finish().catch(() => {});
  }

  private endEarly(): void {
    // A failure is kept for `record_stop` to report.
    this.finish(true).catch(() => {});
  }

  private tick(): void {
    if (this.tabs.active !== this.filmed?.tab) this.follow(this.tabs.active);
    if (this.deadline.expired) this.endEarly();
    else this.writeFrames(0);
  }

  private follow(tab: Tab | undefined): void {
    this.filmed?.stopListening();
    void this.filmed?.tab.session.trySend("Page.stopScreencast");
    this.filmed = tab && {
      tab,
      stopListening: tab.session.on("Page.screencastFrame", ({ data, sessionId }) => {
        void tab.session.trySend("Page.screencastFrameAck", { sessionId });
        this.frame = Buffer.from(data, "base64");
        this.firstFrameAt ||= performance.now();
        this.firstFrame.resolve();
      }),
    };
    void tab?.session.trySend("Page.startScreencast", {
      format: "jpeg",
      quality: 80,
      maxWidth: this.size.width,
      maxHeight: this.size.height,
    });
  }

  /** Keeps the video level with the clock. Frames that a busy encoder missed are made up later. */
  private writeFrames(extra: number): void {
    const { stdin } = this.encoder.process;
    if (!this.frame || !stdin?.writable || (extra === 0 && stdin.writableNeedDrain)) return;
    const due = Math.floor(((performance.now() - this.firstFrameAt) * FRAMES_PER_SEC) / 1000);
    const count = Math.max(extra, Math.min(due - this.framesWritten, 2 * FRAMES_PER_SEC));
    for (let written = 0; written < count; written++) stdin.write(this.frame);
    this.framesWritten += count;
  }

  private async encodeRest(truncated?: true): Promise<Recorded> {
    const { encoder } = this;
    clearInterval(this.ticker);
    this.firstFrame.resolve();
    this.follow(undefined);
    this.writeFrames(1);
    encoder.process.stdin?.end();
    await new Deadline(ENCODER_END_MS, "The encoder").outlasts(encoder.exited);
    const exit = await encoder.kill();
    if (exit.code !== 0) {
      const cause = encoder.stderrTail.trim() || exit.description;
      throw new StepError("capture_failed", `ffmpeg could not write the video: ${cause}`);
    }
    await copyFile(this.draft, join(this.workDir, this.file));
    return {
      file: this.file,
      duration_ms: (this.framesWritten * 1000) / FRAMES_PER_SEC,
      truncated,
    };
  }
}

/** VP8 needs even sides. */
function videoSize({ width, height }: Viewport): Viewport {
  const scale = Math.min(1, MAX_SIDE_PIXELS / Math.max(width, height));
  const even = (side: number): number => 2 * Math.ceil((side * scale) / 2);
  return { width: even(width), height: even(height) };
}

function encoderArguments({ width, height }: Viewport, maxBytes: number, path: string): string[] {
  const fit = `scale=${width}:${height}:force_original_aspect_ratio=decrease,pad=${width}:${height}:-1:-1`;
  return [
    `-loglevel error -f image2pipe -framerate ${FRAMES_PER_SEC} -probesize 32 -c:v mjpeg -i pipe:0`,
    `-vf ${fit} -pix_fmt yuv420p -c:v libvpx -deadline realtime -cpu-used 8 -crf 10 -b:v 1M`,
    `-threads 1 -cluster_size_limit ${Math.ceil(maxBytes / 20)} -fs ${maxBytes} -f webm`,
  ]
    .flatMap((part) => part.split(" "))
    .concat(path);
}
