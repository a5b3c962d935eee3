import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DEFAULT_LIMITS, DEFAULT_VIEWPORT } from "@onetake/contract";
import { findProgram } from "@onetake/process";
import { expect, test, vi } from "vitest";
import { launchChromium } from "../browser/chromium.ts";
import { bridgeEgress } from "../browser/egress-bridge.ts";
import { Tabs } from "../browser/tabs.ts";
import { type ServiceName, StepServices } from "./services.ts";

const MINUTE_MS = 60_000;

// Chromium and ffmpeg are real. Only this process's clock is put forward.
test("captures end by themselves after 30 minutes, and keep what they took", async ({
  onTestFinished,
}) => {
  const folder = mkdtempSync(join(tmpdir(), "onetake-"));
  const config = {
    chromium: findProgram("chromium") as string,
    chromiumSandbox: false,
    ffmpeg: findProgram("ffmpeg"),
    workDir: folder,
    scratchDir: folder,
    egressSocket: join(folder, "no-egress"),
    limits: DEFAULT_LIMITS,
  };
  const cdp = await launchChromium(config, await bridgeEgress(config.egressSocket));
  const realNow = performance.now.bind(performance);
  let skippedMs = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => realNow() + skippedMs);
  onTestFinished(async () => {
    clock.mockRestore();
    await Promise.all([cdp.root.trySend("Browser.close"), cdp.closed]);
    rmSync(folder, { recursive: true, force: true, maxRetries: 20 });
  });
  const tabs = new Tabs(cdp.root);
  await tabs.start();
  await (await tabs.ensureActive()).ready;
  const services = new StepServices({
    tabs,
    config,
    generation: () => 1,
    viewport: () => DEFAULT_VIEWPORT,
    setViewport: async () => {},
    freeTabs: async () => {},
  });
  const ask = async (name: ServiceName, value?: unknown): Promise<unknown> =>
    (await services.serve({ name, value })).value;
  const samples = async (): Promise<number> =>
    ((await ask("audioLevels")) as { rms_dbfs: number[] }).rms_dbfs.length;

  await ask("startAudio");
  await ask("startRecording", "long");
  skippedMs = 29 * MINUTE_MS;
  await expect.poll(samples).toBeGreaterThan(await samples());
  expect(await ask("isCapturing")).toBe(true);
  expect(services.captureMs).toBeLessThanOrEqual(MINUTE_MS);

  skippedMs = 30 * MINUTE_MS;
  await expect.poll(() => services.captureMs).toBeUndefined();
  const probe = "-v error -show_entries stream=codec_name -of csv=p=0 long.webm".split(" ");
  const codec = (): string => `${execFileSync("ffprobe", probe, { cwd: folder, stdio: "pipe" })}`;
  await expect.poll(codec).toContain("vp8");
  expect(await ask("stopRecording")).toMatchObject({ file: "long.webm", truncated: true });
  expect(await ask("stopAudio")).toMatchObject({ heard: false });
});
