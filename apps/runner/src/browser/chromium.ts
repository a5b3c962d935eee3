import { spawn } from "node:child_process";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { DEFAULT_VIEWPORT } from "@onetake/contract";
import type { BootConfig } from "@onetake/wire";
import { CdpConnection } from "./cdp.ts";

const STDERR_TAIL_CHARS = 1000;

const DISABLED_FEATURES = [
  // Traffic that no page asked for.
  "AimEnabled",
  "AutofillServerCommunication",
  "MediaRouter",
  "NetworkTimeServiceQuerying",
  "OptimizationHints",
  "PreconnectToSearch",
  "Translate",
  // Behaviour that Playwright does not expect.
  "AvoidCorsURLLoaderRestartOnRedirect",
  "AvoidUnnecessaryBeforeUnloadCheckSync",
  "DestroyProfileOnBrowserClose",
  "HttpsFirstBalancedModeAutoEnable",
  "HttpsUpgrades",
  "PaintHolding",
  "ThirdPartyStoragePartitioning",
  // A process kept in reserve, which every idle session would pay for.
  "SpareRendererForSitePerProcess",
];

const ENABLED_FEATURES = [
  "CDPScreenshotNewSurface",
  // With networking in the browser's own process, reading the cookies after a call takes one hop less.
  "NetworkServiceInProcess2",
  // Else a crashed tab gets an interim process, whose end can abort a navigation that follows.
  "SkipEarlyCommitPendingForCrashedFrame",
  "SkipListAccountsWithoutGaiaCookies",
];

const FLAGS = [
  "--headless",
  "--remote-debugging-pipe",
  `--window-size=${DEFAULT_VIEWPORT.width},${DEFAULT_VIEWPORT.height}`,
  `--disable-features=${DISABLED_FEATURES.join(",")}`,
  `--enable-features=${ENABLED_FEATURES.join(",")}`,
  "--allow-pre-commit-input",
  "--autoplay-policy=no-user-gesture-required",
  "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
  "--disable-back-forward-cache",
  "--disable-background-networking",
  "--disable-background-timer-throttling",
  "--disable-backgrounding-occluded-windows",
  "--disable-breakpad",
  "--disable-component-extensions-with-background-pages",
  "--disable-component-update",
  "--disable-default-apps",
  "--disable-dev-shm-usage",
  "--disable-extensions",
  "--disable-field-trial-config",
  "--disable-gpu",
  "--disable-hang-monitor",
  "--disable-ipc-flooding-protection",
  "--disable-popup-blocking",
  "--disable-prompt-on-repost",
  "--disable-quic",
  "--disable-renderer-backgrounding",
  "--disable-site-isolation-trials",
  "--disable-sync",
  "--enable-unsafe-swiftshader",
  "--force-color-profile=srgb",
  "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
  "--hide-scrollbars",
  "--mute-audio",
  "--no-default-browser-check",
  "--no-first-run",
  "--password-store=basic",
  "--use-mock-keychain",
  // Without this, loopback addresses would go round the proxy.
  "--proxy-bypass-list=<-loopback>",
];

/** Chromium stays in the supervisor's process group, and also ends when its pipe closes. */
export async function launchChromium(config: BootConfig, proxyUrl: string): Promise<CdpConnection> {
  const home = join(config.scratchDir, "chromium");
  await mkdir(home, { recursive: true });
  const args = [
    ...FLAGS,
    ...(config.chromiumSandbox ? [] : ["--no-sandbox"]),
    `--proxy-server=${proxyUrl}`,
    `--user-data-dir=${join(home, "profile")}`,
    "about:blank",
  ];
  const chromium = spawn(config.chromium, args, {
    cwd: home,
    env: { ...process.env, HOME: home, TMPDIR: home },
    stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"],
  });
  let complaint = "";
  const hear = (text: unknown): void => {
    complaint = `${complaint}${text}`.slice(-STDERR_TAIL_CHARS);
  };
  chromium.on("error", hear).stderr?.on("data", hear);

  const connection = new CdpConnection(
    chromium.stdio[3] as Writable,
    chromium.stdio[4] as Readable,
  );
  if (await connection.root.trySend("Browser.getVersion")) return connection;
  throw new Error(`Chromium did not start: ${complaint.trim()}`);
}
