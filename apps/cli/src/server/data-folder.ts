import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { signalIfAlive } from "@onetake/process";
import envPaths from "env-paths";

const KEY_FILE = "api-key";
const RUNNING_FILE = "running.json";

export interface RunningStack {
  url: string;
  apiKey: string;
}

export function defaultDataDir(): string {
  return envPaths("onetake", { suffix: "" }).data;
}

export function dataDir(): string {
  return resolve(process.env.ONETAKE_DATA_DIR || defaultDataDir());
}

/** The folder's own API key, which is made on first use. */
export function localApiKey(folder: string): string {
  const file = join(folder, KEY_FILE);
  if (!existsSync(file)) writePrivately(file, `otk_${randomBytes(24).toString("hex")}\n`);
  return readFileSync(file, "utf8").trim();
}

/** Lets the CLI and the client find this stack. Returns the function that takes that back. */
export function announceStack(folder: string, stack: RunningStack): () => void {
  const file = join(folder, RUNNING_FILE);
  writePrivately(file, JSON.stringify({ ...stack, pid: process.pid }));
  return () => rmSync(file, { force: true });
}

export function findRunningStack(folder: string): RunningStack | undefined {
  const file = join(folder, RUNNING_FILE);
  if (!existsSync(file)) return undefined;
  const { pid, url, apiKey } = JSON.parse(readFileSync(file, "utf8")) as RunningStack & {
    pid: number;
  };
  return signalIfAlive(pid, 0) ? { url, apiKey } : undefined;
}

/** Whole or not at all, and for this user alone. */
function writePrivately(file: string, text: string): void {
  mkdirSync(resolve(file, ".."), { recursive: true, mode: 0o700 });
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, text, { mode: 0o600 });
  renameSync(draft, file);
}
