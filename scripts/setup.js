// Makes a fresh clone ready to run. It starts with nothing but Node, and is quick when all is there.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { loadPrograms } from "./programs.js";

const INSTALLED_STAMP = "node_modules/.onetake-installed";
const ENV = {
  ...process.env,
  TURBO_TELEMETRY_DISABLED: "1",
  TURBO_NO_UPDATE_NOTIFIER: "1",
  DEBIAN_FRONTEND: "noninteractive",
};

function fail(message) {
  console.error(message);
  process.exit(1);
}

function attempt([command, ...args], stdio = "pipe") {
  return spawnSync(command, args, { env: ENV, stdio, encoding: "utf8" });
}

const succeeds = (command) => attempt(command).status === 0;

function run(command) {
  console.log(`$ ${command.join(" ")}`);
  if (attempt(command, "inherit").status !== 0) fail(`Set-up failed at: ${command.join(" ")}`);
}

function installPackages() {
  const lock = createHash("sha256").update(readFileSync("package-lock.json")).digest("hex");
  if (existsSync(INSTALLED_STAMP) && readFileSync(INSTALLED_STAMP, "utf8") === lock) return;
  // No dependency needs its install script, and ours would build a second time.
  run("npm install --no-save --include=dev --ignore-scripts --no-audit --no-fund".split(" "));
  writeFileSync(INSTALLED_STAMP, lock);
}

function build() {
  const { status, stdout, stderr } = attempt(["node_modules/.bin/turbo", "run", "//#build"]);
  if (status !== 0) fail(`The build failed:\n${stdout}${stderr}`);
}

/** Gives advice if it lacks the rights. */
function installWithApt(missing, { PROGRAMS, PLAYWRIGHT_INSTALL }) {
  const sudo = process.getuid() === 0 ? [] : ["sudo"];
  const update = [...sudo, "apt-get", "update"];
  const install = (programs) => [
    ...[...sudo, "apt-get", "install", "-y", "--no-install-recommends"],
    ...programs.map(({ apt }) => apt),
  ];
  if (sudo.length > 0 && !succeeds(["sudo", "-n", "true"])) {
    const command = `${update.join(" ")} && ${install(missing).join(" ")}`;
    return `Installing needs root. Run this:\n\n  ${command}\n`;
  }
  run(update);
  const isPackaged = (program) =>
    program !== PROGRAMS.chromium || succeeds(["apt-cache", "show", program.apt]);
  run(install(missing.filter(isPackaged)));
  if (!missing.every(isPackaged)) run(["npx", ...PLAYWRIGHT_INSTALL]);
}

function installWithBrew(missing) {
  run(["brew", "install", ...missing.map(({ brew }) => brew)]);
}

async function installPrograms() {
  const programs = await loadPrograms();
  const { PROGRAMS, findProgram } = programs;
  const isLinux = process.platform === "linux";
  const unneeded = {
    chromium: ENV.ONETAKE_CHROMIUM,
    bwrap: !isLinux || ENV.ONETAKE_SANDBOX === "off",
  };
  const missing = Object.keys(PROGRAMS)
    .filter((name) => !unneeded[name] && !findProgram(name))
    .map((name) => PROGRAMS[name]);
  if (missing.length === 0) return;

  console.log(`Missing: ${missing.map(({ title }) => title).join(", ")}`);
  const [manager, install] = isLinux ? ["apt-get", installWithApt] : ["brew", installWithBrew];
  const advice = succeeds([manager, "--version"])
    ? install(missing, programs)
    : "Install what is missing with your system's package manager.";
  if (!advice) return;
  if (missing.some((program) => program !== PROGRAMS.ffmpeg)) fail(advice);
  console.log(`${advice}\nUntil then everything works but recording video.`);
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
installPackages();
build();
await installPrograms();
