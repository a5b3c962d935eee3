import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Child, findProgram } from "@onetake/process";

const START_MS = 60_000;

export const BENCH_DIR = join(import.meta.dirname, "..");
export const CHROMIUM = process.env.ONETAKE_CHROMIUM ?? (findProgram("chromium") as string);

// Peers run in process groups of their own, which only the exit handlers below end.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

export interface Peer {
  /** Does the work once, and checks the answer. */
  run(index: number): Promise<void>;
  stop(): Promise<void>;
}

/** browserless and Restate's SDK do not run on Node 20. */
export function node24(): string {
  if (Number.parseInt(process.versions.node, 10) >= 24) return process.execPath;
  const prefix = join(BENCH_DIR, ".node24");
  if (!existsSync(prefix))
    execFileSync("micromamba", ["create", "-qy", "-p", prefix, "-c", "conda-forge", "nodejs=24"]);
  return join(prefix, "bin/node");
}

export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "onetake-bench-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts a peer's server, and waits until it listens on loopback. */
export async function startServer(
  port: number,
  [program, ...args]: string[],
  cwd: string,
  env: object = {},
): Promise<Child> {
  const child = new Child(program, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  process.on("exit", () => void child.kill());
  const listens = (): Promise<boolean> =>
    new Promise((answer) => {
      const socket = connect(port, "127.0.0.1", () => answer(Boolean(socket.end()))).on(
        "error",
        () => answer(false),
      );
    });
  for (const startedAt = performance.now(); !(await listens()); ) {
    const hasExited = await Promise.race([child.exited, sleep(100)]);
    if (hasExited || performance.now() - startedAt > START_MS)
      throw new Error(`${program} did not start: ${child.stderrTail}`);
  }
  return child;
}
