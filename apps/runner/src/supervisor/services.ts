import type { TabInfo } from "@onetake/contract";
import type { BootConfig } from "@onetake/wire";
import { responds } from "../browser/recovery.ts";
import { Secrets } from "../browser/secrets.ts";
import type { Tabs } from "../browser/tabs.ts";
import type { Viewport } from "../browser/target.ts";
import { type AudioLevels, AudioProbe } from "../captures/audio-probe.ts";
import { type NetworkEntry, NetworkLog } from "../captures/network-log.ts";
import { outputName } from "../captures/output-name.ts";
import { type Recorded, Recording } from "../captures/recording.ts";
import { StepError, type StepErrorCode } from "../steps/step-error.ts";

/** Each of a session's browsers numbers its refs in a range of its own, so none has to be saved. */
const REFS_PER_GENERATION = 10_000_000;
const SPINNING_MS = 1000;

/** What the services need from the rest of the supervisor. */
export interface Surroundings {
  tabs: Tabs;
  config: BootConfig;
  /** Which of its session's browsers this is, from 1. A throwaway call's is always the first. */
  generation(): number;
  viewport(): Viewport;
  setViewport(viewport: Viewport): Promise<void>;
  /** Ends the script of a tab that has stopped answering. */
  freeTabs(): Promise<void>;
}

export type ServiceName = keyof Services;

export interface ServiceRequest {
  name: ServiceName;
  value: unknown;
}

export interface ServiceReply {
  value?: unknown;
  failure?: { code: StepErrorCode; message: string };
}

/** All that steps keep in the supervisor, because it must outlive an executor's kill. */
export class StepServices {
  private readonly around: Surroundings;
  private held = nothingHeld();

  constructor(around: Surroundings) {
    this.around = around;
    around.tabs.onAttach(({ session }) => this.held.network.watch(session));
  }

  /** How much longer the live captures may run, if there are any. */
  get captureMs(): number | undefined {
    return captureMsOf(this.held);
  }

  get secrets(): Secrets {
    return this.held.secrets;
  }

  describeTabs(): TabInfo[] {
    const { tabs } = this.around;
    return tabs.list().map((tab) => ({
      targetId: tab.id,
      url: this.secrets.redact(tab.url),
      active: tab === tabs.active,
      owner: tab.owner,
    }));
  }

  async serve({ name, value }: ServiceRequest): Promise<ServiceReply> {
    try {
      return { value: await new Services(this.around, this.held)[name](value as never) };
    } catch (error) {
      if (!(error instanceof StepError)) throw error;
      return { failure: { code: error.code, message: error.message } };
    }
  }

  /** Forgets everything. It must come before a throwaway call's context has its first tab. */
  async reset(): Promise<void> {
    const { audio, recording } = this.held;
    this.held = nothingHeld();
    audio?.stop();
    await recording?.discard();
  }
}

interface Held {
  secrets: Secrets;
  network: NetworkLog;
  refsIssued: number;
  recording?: Recording;
  audio?: AudioProbe;
}

function nothingHeld(): Held {
  const secrets = new Secrets();
  return { secrets, network: new NetworkLog(secrets), refsIssued: 0 };
}

function captureMsOf({ recording, audio }: Held): number | undefined {
  const left = [recording, audio].flatMap((capture) =>
    capture?.isLive ? [Math.ceil(capture.deadline.remainingMs)] : [],
  );
  return left.length > 0 ? Math.max(...left) : undefined;
}

/** What a step can ask for: each public method is one request. */
export class Services {
  private readonly around: Surroundings;
  private readonly held: Held;

  constructor(around: Surroundings, held: Held) {
    this.around = around;
    this.held = held;
  }

  issuedRefs(): { first: number; next: number } {
    const first = (this.around.generation() - 1) * REFS_PER_GENERATION + 1;
    return { first, next: first + this.held.refsIssued };
  }

  /** Gives the first of `count` numbers. */
  reserveRefs(count: number): number {
    if (this.held.refsIssued + count > REFS_PER_GENERATION) {
      throw new StepError("action_failed", "This browser has used up its refs. Run close first.");
    }
    const { next } = this.issuedRefs();
    this.held.refsIssued += count;
    return next;
  }

  /** Gives the ids of the default executor's tabs that had been given a size of their own. */
  async setViewport(viewport: Viewport): Promise<string[]> {
    const sized = this.around.tabs.list().filter((tab) => tab.viewport && tab.owner === undefined);
    await this.around.setViewport(viewport);
    return sized.map(({ id }) => id);
  }

  /** Most steps time out on a healthy page, which may be loading or busy, and is left alone. */
  async freeTabs(): Promise<void> {
    const tab = this.around.tabs.active;
    if (tab && !tab.navigating && !(await responds(tab, SPINNING_MS))) await this.around.freeTabs();
  }

  async stopLoading(): Promise<void> {
    await this.around.tabs.active?.session.trySend("Page.stopLoading");
  }

  keepSecrets(secrets: string[]): void {
    this.held.secrets.keep(secrets);
  }

  keptSecrets(): string[] {
    return this.held.secrets.all;
  }

  latestRequests(limit: number): NetworkEntry[] {
    return this.held.network.latest(limit);
  }

  isCapturing(): boolean {
    return captureMsOf(this.held) !== undefined;
  }

  async startRecording(name: string | undefined): Promise<{ file: string }> {
    const { tabs, config } = this.around;
    const { ffmpeg } = config;
    if (this.held.recording?.isLive) {
      throw new StepError("capture_running", "The session is being recorded already.");
    }
    if (!ffmpeg)
      throw new StepError("capture_unavailable", "The worker has no ffmpeg on its PATH.");
    const file = outputName(name, "recording", ["webm"]);
    const view = tabs.active?.viewport ?? this.around.viewport();
    const recording = new Recording(tabs, { ...config, ffmpeg }, file, view);
    this.held.recording = recording;
    await recording.started();
    if (!recording.isLive) await this.stopRecording();
    return { file };
  }

  stopRecording(): Promise<Recorded> {
    const { recording } = this.held;
    if (!recording) throw notRunning("recording", "record_start");
    this.held.recording = undefined;
    return recording.finish();
  }

  async startAudio(): Promise<AudioLevels> {
    if (this.held.audio?.isLive) {
      throw new StepError("capture_running", "The session's audio probe is running already.");
    }
    const audio = new AudioProbe(this.around.tabs);
    this.held.audio = audio;
    await audio.sample();
    return audio.levels;
  }

  audioLevels(): AudioLevels {
    if (!this.held.audio) throw notRunning("audio probe", "audio_start");
    return this.held.audio.levels;
  }

  async stopAudio(): Promise<AudioLevels> {
    const levels = this.audioLevels();
    const { audio } = this.held;
    this.held.audio = undefined;
    audio?.stop();
    if (audio?.isLive) await audio.sample();
    return levels;
  }

  /** A recording keeps its file. */
  async endCaptures(): Promise<Recorded | undefined> {
    this.held.audio?.stop();
    this.held.audio = undefined;
    return this.held.recording?.isLive ? this.stopRecording() : undefined;
  }
}

function notRunning(capture: string, action: string): StepError {
  return new StepError(
    "capture_not_running",
    `The session has no ${capture}. Run ${action} first.`,
  );
}
