import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import pMap from "p-map";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { descendantsOf, survivorsOf, watchdogOf } from "./fixtures/process-tree.ts";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

/** Each is a real browser, and takes about a second. */
const SESSIONS = Number(process.env.LEFTOVER_SESSIONS ?? 6);
const LEASE_MS = 3000;

let site, stack, dataDir;

beforeAll(async () => {
  site = await startSite();
});
afterAll(() => site.close());
beforeEach(async () => {
  stack = await startStack({ workers: 0 });
  // Longer than a socket's path may be.
  dataDir = join(stack.dataDir, "a long name ".repeat(8));
  mkdirSync(dataDir);
});
afterEach(() => stack.stop());

const addWorker = (settings) => stack.addWorker({ DATA_DIR: dataDir, ...settings });
const workerFolders = () => readdirSync(join(dataDir, "workers"));
const sandboxFolders = () =>
  readdirSync(dataDir, { recursive: true }).filter((path) => path.includes("/sandboxes/"));

/** Resolves, with the processes below `worker`, once a call is spinning there beside a child of its own. */
async function startSpinningCall(worker) {
  const path = `/${randomUUID()}`;
  const code = `(await import("node:child_process")).spawn("sleep", ["60"]);
    await page.goto("${site.url}${path}");
    for (;;);`;
  await stack.api.execute(await stack.api.session(), code, {}, { async: true });
  await site.seen(path);
  return descendantsOf(worker.pid);
}

async function openSession() {
  const session = await stack.api.session();
  await stack.api.run(session, 'await page.evaluate("window.n = 7")');
  return session;
}

async function expectSamePage(session) {
  expect((await stack.api.run(session, 'return page.evaluate("n")')).result).toBe(7);
}

test(`${SESSIONS} sessions, opened and deleted, leave no process, folder or descriptor`, {
  timeout: 60_000 + SESSIONS * 5000,
}, async () => {
  const worker = await addWorker();
  const openAndDelete = async () => {
    const session = await stack.api.session();
    const code = `await page.goto("${site.url}/opened"); return page.title()`;
    expect((await stack.api.run(session, code)).result).toBe("opened");
    await stack.api.delete(`/browsers/${session}`);
  };
  const descriptors = () => readdirSync(`/proc/${worker.pid}/fd`).length;
  const leftovers = () => [descendantsOf(worker.pid).map(({ pid }) => pid), sandboxFolders()];
  const atFirst = leftovers();
  const descriptorsAtFirst = descriptors();

  await pMap(Array(SESSIONS).keys(), openAndDelete, { concurrency: 3 });

  await expect.poll(leftovers).toEqual(atFirst);
  await expect.poll(descriptors).toBeLessThan(descriptorsAtFirst + 5);
});

describe.each(["on", "off"])("with the sandbox %s", (SANDBOX) => {
  test("a worker that exits has ended everything first", async () => {
    const worker = await addWorker({ SANDBOX, DRAIN_SEC: 1 });
    const processes = await startSpinningCall(worker);
    expect(await worker.kill("SIGTERM")).toBe(0);
    expect(survivorsOf(processes)).toEqual([]);
    expect(workerFolders()).toEqual([]);
  });

  test("kill -9 in mid-call leaves nothing", async () => {
    const worker = await addWorker({ SANDBOX });
    const processes = await startSpinningCall(worker);
    expect(sandboxFolders()).not.toEqual([]);
    await worker.kill();
    await expect.poll(() => [survivorsOf(processes), workerFolders()]).toEqual([[], []]);
  });

  test("kill -9 while a session is opening leaves nothing", async () => {
    const worker = await addWorker({ SANDBOX });
    await stack.api.execute(await stack.api.session(), "return 1", {}, { async: true });
    await expect.poll(() => descendantsOf(worker.pid).length, { interval: 1 }).toBeGreaterThan(1);
    worker.signal("SIGSTOP");
    const processes = descendantsOf(worker.pid);
    await worker.kill();
    await expect.poll(() => [survivorsOf(processes), workerFolders()]).toEqual([[], []]);
  });
});

test("the next start clears up after a worker and its watchdog, and spares a frozen neighbour", async () => {
  const doomed = await addWorker({ SLOTS: 1 });
  const processes = await startSpinningCall(doomed);
  const [doomedFolder] = workerFolders();
  const neighbour = await addWorker({ LEASE_MS: 60_000 });
  const session = await openSession();
  const neighbourFolder = workerFolders().find((name) => name !== doomedFolder);

  doomed.signal("SIGSTOP");
  process.kill(watchdogOf(doomed).pid, "SIGKILL");
  await doomed.kill();
  await expect.poll(() => survivorsOf(processes)).toEqual([]);
  expect(workerFolders()).toContain(doomedFolder);

  neighbour.signal("SIGSTOP");
  await addWorker();
  neighbour.signal("SIGCONT");
  expect(workerFolders()).not.toContain(doomedFolder);
  expect(workerFolders()).toContain(neighbourFolder);
  await expectSamePage(session);
});

test("a frozen worker's watchdog, also a replaced one, kills running code and no idle session", async () => {
  const worker = await addWorker({ LEASE_MS });
  const first = watchdogOf(worker);
  process.kill(first.pid, "SIGKILL");
  await expect.poll(() => watchdogOf(worker)?.pid ?? first.pid).not.toBe(first.pid);

  await openSession();
  const idle = descendantsOf(worker.pid).filter(({ command }) => command.includes("/runner/"));
  const all = await startSpinningCall(worker);
  const busy = all.filter(
    ({ pid, command }) => /\/runner\/|^sleep/.test(command) && !idle.some((one) => one.pid === pid),
  );
  expect(survivorsOf(busy).length).toBeGreaterThan(2);

  worker.signal("SIGSTOP");
  await expect.poll(() => survivorsOf(busy)).toEqual([]);
  expect(survivorsOf(idle)).toHaveLength(idle.length);
});
