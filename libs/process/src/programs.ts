// scripts/programs.js loads this file by itself, so it imports nothing but Node.
import { accessSync, constants, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";

interface Program {
  title: string;
  /** Its names on the PATH, best first. */
  commands: string[];
  /** Where it may be when it is not on the PATH. */
  elsewhere?(): string[];
  apt: string;
  /** Absent where the program does not exist for macOS. */
  brew?: string;
}

export const PROGRAMS = {
  chromium: {
    title: "Chromium",
    commands: [
      "chromium-headless-shell",
      "chrome-headless-shell",
      "chromium",
      "chromium-browser",
      "google-chrome-stable",
      "google-chrome",
    ],
    elsewhere: () => [
      ...playwrightBrowsers(),
      "/Applications/Chromium.app/Contents/MacOS/Chromium",
      "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ],
    apt: "chromium-headless-shell",
    brew: "google-chrome",
  },
  redis: {
    title: "Redis",
    commands: ["redis-server", "valkey-server"],
    apt: "redis-server",
    brew: "redis",
  },
  bwrap: { title: "bubblewrap", commands: ["bwrap"], apt: "bubblewrap" },
  ffmpeg: { title: "ffmpeg", commands: ["ffmpeg"], apt: "ffmpeg", brew: "ffmpeg" },
} satisfies Record<string, Program>;

export type ProgramName = keyof typeof PROGRAMS;

export function findProgram(name: ProgramName): string | undefined {
  const { commands, elsewhere }: Program = PROGRAMS[name];
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  const onPath = commands.flatMap((command) => folders.map((folder) => resolve(folder, command)));
  // Ubuntu's Chromium is a snap, which can neither run in a sandbox nor see our folders.
  const usable = (path: string): boolean => isExecutable(path) && !isSnap(path);
  return onPath.find(usable) ?? elsewhere?.().find(usable);
}

/** One line that says that a program is missing, and how to install it here. */
export function howToGet(name: ProgramName): string {
  const { title, apt, brew }: Program = PROGRAMS[name];
  if (process.platform === "linux") {
    const orElse = name === "chromium" ? ` (or: npx ${PLAYWRIGHT_INSTALL.join(" ")})` : "";
    return `${title} was not found. Install it with: sudo apt-get install ${apt}${orElse}`;
  }
  if (!brew) return `${title} runs only on Linux.`;
  return `${title} was not found. Install it with: brew install ${brew}`;
}

/** For systems that package no headless shell, such as Ubuntu. */
export const PLAYWRIGHT_INSTALL = ["playwright-core", "install", "--with-deps", "--only-shell"];

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function isSnap(path: string): boolean {
  if (path.startsWith("/snap/")) return true;
  return path === "/usr/bin/chromium-browser" && readFileSync(path).includes("/snap/bin/");
}

/** Headless shells first, and among them the newest. */
function playwrightBrowsers(): string[] {
  const caches = process.platform === "darwin" ? "Library/Caches" : ".cache";
  const root = process.env.PLAYWRIGHT_BROWSERS_PATH ?? join(homedir(), caches, "ms-playwright");
  const within = (folder: string, pattern: RegExp): string[] =>
    (existsSync(folder) ? readdirSync(folder) : [])
      .filter((name) => pattern.test(name))
      .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
      .map((name) => resolve(folder, name));
  return [...within(root, /^chromium_headless_shell-\d+$/), ...within(root, /^chromium-\d+$/)]
    .flatMap((release) => within(release, /^chrome-/))
    .flatMap((build) => within(build, /^(chrome-headless-shell|headless_shell|chrome)$/));
}
