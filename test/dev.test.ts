import { exec, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { CLI, environment } from "./fixtures/node.ts";
import { descendantsOf, survivorsOf } from "./fixtures/process-tree.ts";

/** In a process group of its own, as a terminal would start it. */
function spawnDev(settings) {
  const child = spawn(process.execPath, [CLI, "dev"], {
    env: environment(settings),
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  onTestFinished(() => child.kill("SIGKILL"));
  return child;
}

function newDataDir() {
  const dataDir = mkdtempSync(join(tmpdir(), "onetake dev "));
  onTestFinished(() => rmSync(dataDir, { recursive: true, force: true }));
  return dataDir;
}

async function startDev(dataDir, port = 0) {
  const child = spawnDev({ DATA_DIR: dataDir, PORT: port });
  const [welcome] = await once(child.stdout.setEncoding("utf8"), "data");
  async function ctrlC() {
    process.kill(-child.pid, "SIGINT");
    return (await once(child, "exit"))[0];
  }
  return {
    child,
    pid: child.pid,
    curl: /curl .*/.exec(welcome)[0],
    port: /:(\d+)/.exec(welcome)[1],
    ctrlC,
  };
}

const shell = async (line) => (await promisify(exec)(line)).stdout;

test("dev's curl line opens a page, Ctrl-C leaves no process, and keys are there after a restart", async () => {
  const dataDir = newDataDir();
  const first = await startDev(dataDir);
  expect(statSync(join(dataDir, "api-key")).mode & 0o777).toBe(0o600);
  expect(JSON.parse(await shell(first.curl))).toMatchObject({
    success: true,
    result: expect.stringContaining("Onetake"),
  });
  const keyed = `${first.curl} -H 'Idempotency-Key: first'`;
  const answer = await shell(keyed);

  const processes = descendantsOf(first.pid);
  expect(processes.length).toBeGreaterThan(3);
  expect(await first.ctrlC()).toBe(0);
  await expect.poll(() => survivorsOf(processes)).toEqual([]);

  const second = await startDev(dataDir, first.port);
  expect([second.curl, await shell(keyed)]).toEqual([first.curl, answer]);
  await second.ctrlC();
});

test("dev can be stopped while it waits for a Redis", async () => {
  const silent = createServer((socket) => socket.destroy());
  await once(silent.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void silent.close());
  const REDIS_URL = `redis://127.0.0.1:${silent.address().port}`;
  const child = spawnDev({ DATA_DIR: newDataDir(), PORT: 0, REDIS_URL });
  await once(silent, "connection");
  child.kill("SIGINT");
  expect(await text(child.stderr)).toContain("Stopped before it was ready");
});

test("dev ends, and says why, when its Redis dies", async () => {
  const { child } = await startDev(newDataDir());
  const redis = descendantsOf(child.pid).find(({ command }) => /^\S*redis-server/.test(command));
  process.kill(redis.pid, "SIGKILL");
  const [[code], stderr] = await Promise.all([once(child, "exit"), text(child.stderr)]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("The embedded Redis has ended")]);
});
