import { MAX_CAPTURE_MS } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import type { Protocol } from "devtools-protocol";
import type { CdpSession } from "../browser/cdp.ts";
import type { Tabs } from "../browser/tabs.ts";
import { type AudioSample, sampleAudio } from "./audio-meter.ts";

const INTERVAL_MS = 500;
const ANSWER_MS = 2000;
const SILENCE_DBFS = -90;
const AUDIBLE_DBFS = -60;

export interface AudioLevels {
  heard: boolean;
  rms_dbfs: number[];
  peak_dbfs: number[];
  /** The most elements that played at one time and could not be measured. */
  unreadable_sources: number;
  interval_ms: number;
}

/** Samples the media elements of every tab and frame, twice a second. */
export class AudioProbe {
  readonly deadline = new Deadline(MAX_CAPTURE_MS, "The audio probe");
  readonly levels: AudioLevels = {
    heard: false,
    rms_dbfs: [],
    peak_dbfs: [],
    unreadable_sources: 0,
    interval_ms: INTERVAL_MS,
  };
  private readonly tabs: Tabs;
  private readonly ticker: NodeJS.Timeout;
  /** A page that is busy or loading has not answered the last time, and is not asked again. */
  private readonly asked = new Set<CdpSession>();

  constructor(tabs: Tabs) {
    this.tabs = tabs;
    this.ticker = setInterval(() => {
      if (this.deadline.expired) this.stop();
      else void this.sample();
    }, INTERVAL_MS);
  }

  get isLive(): boolean {
    return !this.deadline.expired;
  }

  stop(): void {
    clearInterval(this.ticker);
  }

  async sample(): Promise<void> {
    const patience = new Deadline(ANSWER_MS, "A sample");
    const answers = this.tabs
      .targets()
      .filter(({ type, session }) => ["page", "iframe"].includes(type) && !this.asked.has(session))
      .map(({ session }) => patience.race(this.sampleFrames(session)).catch(() => []));
    const samples = (await Promise.all(answers)).flat();
    // No answer is not the same as silence.
    if (samples.length === 0) return;

    const { levels } = this;
    const sum = (field: keyof AudioSample): number =>
      samples.reduce((total, sample) => total + sample[field], 0);
    const peak = decibels(Math.max(...samples.map((sample) => sample.peak)));
    levels.rms_dbfs.push(decibels(Math.sqrt(sum("power"))));
    levels.peak_dbfs.push(peak);
    levels.heard ||= peak > AUDIBLE_DBFS;
    levels.unreadable_sources = Math.max(levels.unreadable_sources, sum("unreadable"));
  }

  private async sampleFrames(session: CdpSession): Promise<AudioSample[]> {
    this.asked.add(session);
    try {
      const { frameTree } = await session.send("Page.getFrameTree");
      const samples = frameIdsOf(frameTree).map((id) => sampleFrame(session, id).catch(() => []));
      return (await Promise.all(samples)).flat();
    } finally {
      this.asked.delete(session);
    }
  }
}

async function sampleFrame(session: CdpSession, frameId: string): Promise<AudioSample[]> {
  // Chromium gives the same world again for the same name, until the frame navigates.
  const world = await session.send("Page.createIsolatedWorld", {
    frameId,
    worldName: "onetake-audio",
  });
  const { result, exceptionDetails } = await session.send("Runtime.evaluate", {
    expression: `(${sampleAudio})()`,
    contextId: world.executionContextId,
    returnByValue: true,
  });
  return exceptionDetails ? [] : [result.value];
}

function frameIdsOf({ frame, childFrames = [] }: Protocol.Page.FrameTree): string[] {
  return [frame.id, ...childFrames.flatMap(frameIdsOf)];
}

function decibels(amplitude: number): number {
  return Math.max(SILENCE_DBFS, Math.round(200 * Math.log10(amplitude)) / 10);
}
