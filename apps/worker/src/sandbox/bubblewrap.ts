import { chmodSync, realpathSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { Limits } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import { Child, findProgram, howToGet } from "@onetake/process";
import { withoutInheritedDescriptors } from "./descriptors.ts";
import { type Enclosure, type EnclosureConfig, INFO_FD, SUPERVISOR_STDIO } from "./enclosure.ts";
import {
  INSIDE,
  masks,
  programMounts,
  readOnly,
  runnerMounts,
  systemMounts,
} from "./filesystem.ts";

const MiB = 1024 * 1024;
const NOBODY = 65534;
const PROBE_MS = 20_000;
/** Room above the file limits, so that a file that is over them is reported and not cut short. */
const WORK_HEADROOM_BYTES = 128 * MiB;
const MIN_THREADS = 1024;
const MEMORY_BYTES_PER_THREAD = 2 * MiB;

const isRoot = process.getuid?.() === 0;

const WALLS = [
  ...["--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
  ...["--hostname", "localhost", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"],
  ...(isRoot
    ? ["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    : ["--unshare-user", "--uid", `${NOBODY}`, "--gid", `${NOBODY}`]),
];

/**
 * In a user namespace that root made, the code would still be root to every file and to the limit
 * on processes. So root only builds the walls; `nobody` makes the user namespace and lives in it.
 */
const DROP_ROOT = isRoot
  ? [
      ...["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups", "--inh-caps=-all"],
      ...["unshare", "--map-current-user"],
    ]
  : [];

const ENVIRONMENT = { PATH: "/usr/bin:/bin", HOME: INSIDE.scratchDir, TMPDIR: INSIDE.scratchDir };

/** A sandbox that is sent a message then takes the core from nobody. A service manager may forbid it. */
const YIELDING = ["chrt", "--batch", "0"];

/** Stand-ins for files of the machine that programs expect. */
const STAND_INS = {
  "/etc/passwd": `nobody:x:${NOBODY}:${NOBODY}::${INSIDE.scratchDir}:/bin/sh\n`,
  "/etc/group": `nogroup:x:${NOBODY}:\n`,
  "/etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
};

/** Runs the supervisor behind bubblewrap's walls. */
export async function bubblewrapEnclosure(config: EnclosureConfig): Promise<Enclosure> {
  const { supervisor, limits } = config;
  const [whyNot, whyNoInnerSandbox, whyNoYielding] = await Promise.all([
    whySandboxCannotRun(),
    // Chromium's own sandbox needs a user namespace inside ours, which AppArmor may withhold.
    whyFails(["unshare", "--map-root-user", "--net", "true"]),
    whyFails([...YIELDING, "true"]),
  ]);
  const bwrap = findProgram("bwrap");
  if (whyNot || !bwrap) throw new Error(whyNot);

  const node = realpathSync(process.execPath);
  const chromium = realpathSync(config.chromium);
  const ffmpeg = config.ffmpeg && realpathSync(config.ffmpeg);
  const checkout = dirname(dirname(dirname(supervisor)));
  const mounts = [
    ...scratchMounts(limits),
    ...systemMounts(),
    ...masks([config.dataDir, checkout, homedir()]),
    ...programMounts(ffmpeg ? [node, chromium, ffmpeg] : [node, chromium]),
    ...runnerMounts(supervisor),
    ...standInMounts(config.workerFolder),
  ];
  const threads = Math.max(MIN_THREADS, Math.floor(limits.memoryBytes / MEMORY_BYTES_PER_THREAD));
  const command = [
    ...DROP_ROOT,
    // The kernel counts threads for each user namespace, so a fork loop uses up only its own.
    ...["prlimit", `--nproc=${threads}`, "--core=0"],
    // If the machine runs out of memory all the same, a sandbox goes before its worker.
    ...["choom", "-n", "500", "--"],
    ...(whyNoYielding ? [] : YIELDING),
    ...[node, `${INSIDE.app}/runner/${basename(supervisor)}`],
  ];
  const { workDir, scratchDir, egressSocket } = INSIDE;
  const stdio = withoutInheritedDescriptors([...SUPERVISOR_STDIO, "pipe"]);
  const chromiumSandbox = whyNoInnerSandbox === undefined;

  return (folder, socketOutside) => ({
    hasNamespace: true,
    program: bwrap,
    args: [
      ...[...WALLS, ...mounts, ...readOnly(socketOutside, egressSocket)],
      ...["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", workDir],
      ...["--info-fd", `${INFO_FD}`, "--", ...command],
    ],
    options: { env: ENVIRONMENT, cwd: folder, stdio },
    boot: { chromium, chromiumSandbox, ffmpeg, workDir, scratchDir, egressSocket, limits },
  });
}

/** Says in one line why no sandbox can run here and what to do about it, if none can. */
export async function whySandboxCannotRun(): Promise<string | undefined> {
  const orOff = "For trusted code only, set ONETAKE_SANDBOX=off.";
  if (process.platform !== "linux") return `The sandbox runs only on Linux. ${orOff}`;
  if (!findProgram("bwrap")) return howToGet("bwrap");
  const failure = await whyFails(["prlimit", "choom", "-n", "500", "true"]);
  if (failure === undefined) return undefined;
  return `The sandbox cannot start (${failure}). ${fixFor(failure)} ${orOff}`;
}

function fixFor(failure: string): string {
  if (failure.includes("Unknown option")) return "Install bubblewrap 0.7 or later.";
  if (failure.includes("No such file")) return "Install util-linux.";
  return "Allow user namespaces: see docs/security.md, and docs/deployment.md for a container.";
}

async function whyFails(command: string[]): Promise<string | undefined> {
  const mounts = [...tmpfs(INSIDE.scratchDir, MiB), ...systemMounts()];
  const args = [...WALLS, ...mounts, "--", ...DROP_ROOT, ...command];
  const probe = new Child(findProgram("bwrap") ?? "bwrap", args, {
    env: ENVIRONMENT,
    cwd: "/",
    stdio: ["ignore", "ignore", "pipe"],
  });
  await new Deadline(PROBE_MS, "Trying the sandbox").outlasts(probe.exited);
  const { code, description } = await probe.kill();
  return code === 0 ? undefined : probe.stderrTail.trim().split("\n")[0] || description;
}

/** All that can be written is memory, which is counted, and is gone with the last process. */
function scratchMounts(limits: Limits): string[] {
  return [
    ...tmpfs(INSIDE.workDir, limits.tenantFileBytes + WORK_HEADROOM_BYTES),
    ...tmpfs(INSIDE.scratchDir, limits.memoryBytes),
    ...tmpfs(INSIDE.sharedMemory, limits.memoryBytes),
  ];
}

function tmpfs(path: string, bytes: number): string[] {
  return ["--perms", "0777", "--size", `${bytes}`, "--tmpfs", path];
}

function standInMounts(folder: string): string[] {
  return Object.entries(STAND_INS).flatMap(([inside, content]) => {
    const path = join(folder, basename(inside));
    writeFileSync(path, content);
    chmodSync(path, 0o444);
    return readOnly(path, inside);
  });
}
