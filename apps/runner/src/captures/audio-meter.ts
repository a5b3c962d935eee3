export interface AudioSample {
  /** Mean square and peak, as fractions of full scale. */
  power: number;
  peak: number;
  unreadable: number;
}

interface Tap {
  source: unknown;
  track: MediaStreamTrack;
  analyser: AnalyserNode;
}

interface Meter {
  context?: AudioContext;
  taps: Map<HTMLMediaElement, Tap>;
  idleTimer?: ReturnType<typeof setTimeout>;
  onPlaying(event: Event): void;
}

/**
 * Runs in a frame, in a world that the page's script cannot see, and so refers to nothing outside
 * itself. It reads the last 0.7 s of each media element, and lets go of them once it is not called.
 */
export function sampleAudio(): AudioSample {
  const IDLE_MS = 3000;
  const world = globalThis as { meter?: Meter };
  if (!world.meter) {
    // A short sound may be over before the next sample.
    world.meter = { taps: new Map(), onPlaying: ({ target }) => tap(target as HTMLMediaElement) };
    addEventListener("playing", world.meter.onPlaying, true);
  }
  const { meter } = world;

  function release(media: HTMLMediaElement): void {
    meter.taps.get(media)?.track.stop();
    meter.taps.delete(media);
  }

  /** False if the sound cannot be read, as that of another origin without CORS cannot. */
  function tap(media: HTMLMediaElement): boolean {
    const source = media.srcObject ?? media.currentSrc;
    const known = meter.taps.get(media);
    if (known?.source === source && known.track.readyState === "live") return true;
    release(media);
    try {
      const stream = (media as unknown as { captureStream(): MediaStream }).captureStream();
      for (const picture of stream.getVideoTracks()) picture.stop();
      const [track] = stream.getAudioTracks();
      if (!track) return true;
      meter.context ??= new AudioContext({ sampleRate: 48_000 });
      const analyser = new AnalyserNode(meter.context, { fftSize: 32_768 });
      meter.context.createMediaStreamSource(new MediaStream([track])).connect(analyser);
      meter.taps.set(media, { source, track, analyser });
      return true;
    } catch {
      return false;
    }
  }

  clearTimeout(meter.idleTimer);
  meter.idleTimer = setTimeout(() => {
    removeEventListener("playing", meter.onPlaying, true);
    for (const media of meter.taps.keys()) release(media);
    void meter.context?.close();
    world.meter = undefined;
  }, IDLE_MS);

  const sample: AudioSample = { power: 0, peak: 0, unreadable: 0 };
  for (const [media, { analyser }] of meter.taps) {
    // A captured stream has the sound as it was before the element's volume and mute.
    const gain = media.muted ? 0 : media.volume;
    const wave = new Float32Array(analyser.fftSize);
    analyser.getFloatTimeDomainData(wave);
    for (const level of wave) {
      sample.power += (level * gain) ** 2 / wave.length;
      sample.peak = Math.max(sample.peak, Math.abs(level * gain));
    }
    if (media.paused && !media.isConnected) release(media);
  }

  const roots: ParentNode[] = [document];
  for (const root of roots) {
    for (const element of root.querySelectorAll("*")) {
      if (element.shadowRoot) roots.push(element.shadowRoot);
      if (element instanceof HTMLMediaElement && !element.paused && !tap(element)) {
        sample.unreadable++;
      }
    }
  }
  return sample;
}
