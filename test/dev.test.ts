import { exec, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { CLI, environment } from "./fixtures/node.ts";
import { descendantsOf, survivorsOf } from "./fixtures/process-tree.ts";

/** In a process group of its own, as a terminal would start it. */
async function startDev(dataDir, port = 0) {
  const child = spawn(process.execPath, [CLI, "dev", "--port", String(port)], {
    env: environment({ DATA_DIR: dataDir }),
    detached: true,
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => child.kill("SIGKILL"));
  const [welcome] = await once(child.stdout.setEncoding("utf8"), "data");
  async function ctrlC() {
    process.kill(-child.pid, "SIGINT");
    return (await once(child, "exit"))[0];
  }
  return {
    pid: child.pid,
    curl: /curl .*/.exec(welcome)[0],
    port: /:(\d+)/.exec(welcome)[1],
    ctrlC,
  };
}

const shell = async (line) => (await promisify(exec)(line)).stdout;

test("dev's curl line opens a page, Ctrl-C leaves no process, and keys are there after a restart", async () => {
  const dataDir = mkdtempSync(join(tmpdir(), "onetake dev "));
  onTestFinished(() => rmSync(dataDir, { recursive: true, force: true }));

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
