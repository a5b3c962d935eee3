import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";

/** Where things are, as seen from inside. */
export const INSIDE = {
  app: "/opt/onetake",
  workDir: "/workspace",
  scratchDir: "/tmp",
  sharedMemory: "/dev/shm",
  egressSocket: "/run/egress.sock",
} as const;

/** Not all of /usr or /etc: projects live in /usr/src, and secrets in /etc. */
const SYSTEM_PATHS = [
  "/bin",
  "/lib",
  "/lib64",
  "/usr/bin",
  "/usr/lib",
  "/usr/lib64",
  "/usr/libexec",
  "/usr/share",
  "/usr/local/lib",
  "/usr/local/share/fonts",
  "/etc/alternatives",
  "/etc/chromium.d",
  "/etc/fonts",
  "/etc/ld.so.cache",
  "/etc/pki/ca-trust",
  "/etc/pki/tls/certs",
  "/etc/ssl/certs",
  "/var/cache/fontconfig",
];

/** Left to itself, bubblewrap makes the folders above a mount readable by their owner alone. */
export function readOnly(path: string, inside = path): string[] {
  return ["--dir", dirname(inside), "--ro-bind", path, inside];
}

/** bubblewrap's arguments for the system's programs, libraries and fonts. */
export function systemMounts(): string[] {
  return SYSTEM_PATHS.filter(existsSync).flatMap((path) =>
    dirname(path) === "/" && lstatSync(path).isSymbolicLink()
      ? ["--symlink", readlinkSync(path), path]
      : readOnly(path),
  );
}

/** Shows each program, by its real path, with as little around it as it needs. */
export function programMounts(programs: string[]): string[] {
  const needed = new Set(programs.flatMap(pathsNeededBy));
  return [...needed].filter((path) => !isSystemPath(path)).flatMap((path) => readOnly(path));
}

function pathsNeededBy(program: string): string[] {
  const folder = dirname(program);
  const isChromiumBuild = existsSync(join(folder, "icudtl.dat"));
  if (isChromiumBuild) return [folder];
  const prefix = dirname(folder);
  const isCondaPackage = basename(folder) === "bin" && existsSync(join(prefix, "conda-meta"));
  if (isCondaPackage) return [program, join(prefix, "lib")];
  const [brewPrefix = "", keg] = program.split("/Cellar/");
  if (keg) return ["Cellar", "lib", "opt"].map((name) => join(brewPrefix, name));
  return [program];
}

/** Covers those of `folders` that the system's mounts would show. */
export function masks(folders: string[]): string[] {
  const shown = new Set(folders.filter(existsSync).map((folder) => realpathSync(folder)));
  const covered = [...shown].filter((path) => isSystemPath(dirname(path)));
  return covered
    .filter((path) => !covered.some((other) => path.startsWith(`${other}/`)))
    .flatMap((path) => ["--tmpfs", path, "--remount-ro", path]);
}

/** The runner's bundles hold all that they import, except Playwright. */
export function runnerMounts(supervisor: string): string[] {
  const playwright = dirname(createRequire(supervisor).resolve("playwright-core/package.json"));
  return [
    ...readOnly(dirname(supervisor), `${INSIDE.app}/runner`),
    ...readOnly(playwright, `${INSIDE.app}/node_modules/playwright-core`),
  ];
}

function isSystemPath(path: string): boolean {
  return SYSTEM_PATHS.some((system) => `${path}/`.startsWith(`${system}/`));
}
