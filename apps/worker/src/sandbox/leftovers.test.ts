import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { signalIfAlive } from "@onetake/process";
import { expect, onTestFinished, test } from "vitest";
import { sandboxesFolder, writeNote } from "./folders.ts";
import { claimWorkerFolder, removeDeadWorkers } from "./leftovers.ts";

function workersFolder() {
  const workers = mkdtempSync(join(tmpdir(), "workers-"));
  onTestFinished(() => rmSync(workers, { recursive: true }));
  return workers;
}

function sandboxOfDeadWorker(workers) {
  const { path, lock } = claimWorkerFolder(workers);
  closeSync(lock);
  const sandbox = join(sandboxesFolder(path), "1");
  mkdirSync(sandbox, { recursive: true });
  return sandbox;
}

function start(command, cwd) {
  const child = spawn("sh", ["-c", command], { cwd, detached: true });
  onTestFinished(() => void signalIfAlive(-child.pid, "SIGKILL"));
  return child;
}

const sweep = (workers) => removeDeadWorkers(workers, (error) => expect.unreachable(`${error}`));

test("a dead worker's folder goes, and a living one's stays", async () => {
  const workers = workersFolder();
  const living = claimWorkerFolder(workers);
  onTestFinished(() => closeSync(living.lock));
  sandboxOfDeadWorker(workers);
  await sweep(workers);
  expect(readdirSync(workers)).toEqual([basename(living.path)]);
});

test("a bubblewrap that its worker never heard from is ended", async () => {
  const workers = workersFolder();
  const command = "read go; exec bwrap --unshare-pid --ro-bind / / --info-fd 1 true";
  const bwrap = start(command, sandboxOfDeadWorker(workers));
  const lastProcessGone = once(bwrap.stderr.resume(), "close");
  await once(bwrap.stdout.destroy(), "close");
  bwrap.stdin.end();
  expect(await once(bwrap, "exit")).toEqual([null, "SIGPIPE"]);
  expect(signalIfAlive(-bwrap.pid, 0)).toBe(true);

  await sweep(workers);
  await lastProcessGone;
});

test.each([
  ["is only in its folder", () => undefined],
  ["has a sandbox's old id", (pid) => ({ kind: "namespace", pid, identity: "another boot" })],
  ["has a loose process's old id", (pid) => ({ kind: "loose", startTimes: { [pid]: "earlier" } })],
])("a process that %s is left alone", async (_how, recordOf) => {
  const workers = workersFolder();
  const sandbox = sandboxOfDeadWorker(workers);
  const bystander = start("read go", sandbox);
  const exited = once(bystander, "exit");
  const record = recordOf(bystander.pid);
  if (record) writeNote(sandbox, "processes", record);

  await sweep(workers);
  bystander.stdin.end("\n");
  expect(await exited).toEqual([0, null]);
  expect(readdirSync(workers)).toEqual([]);
});
