import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { CLI } from "./fixtures/node.ts";
import { spawnPlainWorker } from "./fixtures/plain-user.ts";
import { descendantsOf } from "./fixtures/process-tree.ts";
import { startSite } from "./fixtures/site.ts";
import { KEYS, startStack } from "./fixtures/stack.ts";

const MiB = 2 ** 20;
const SETTINGS = {
  MAX_MEMORY_BYTES: 600 * MiB,
  MAX_TENANT_FILE_BYTES: MiB,
  EGRESS_ALLOW: "127.0.0.0/8",
  WARM_SANDBOXES: 0,
  LOG_LEVEL: "debug",
};
const FS = 'const fs = await import("node:fs");';
const isRoot = process.getuid() === 0;

let site;
beforeAll(async () => {
  site = await startSite();
});
afterAll(() => site.close());

describe.each(isRoot ? ["root", "a plain user"] : ["a plain user"])("under %s", (user) => {
  let stack, worker, session, neighbour, outside;
  const run = (code, args) => stack.api.run(session, code, { args });

  beforeAll(async () => {
    stack = await startStack({ workers: 0, settings: SETTINGS });
    worker =
      isRoot && user !== "root"
        ? spawnPlainWorker({ ...SETTINGS, REDIS_URL: stack.redis.url })
        : await stack.addWorker();
    // A file that the worker itself can read.
    outside = join(worker.home ?? stack.dataDir, "outside.txt");
    writeFileSync(outside, "not for the sandbox");
    session = await stack.api.session({ on_restart: "continue" });
    neighbour = await stack.api.as("globex").session();
    const settleIn = `${FS} fs.writeFileSync("/tmp/mine", ""); await page.evaluate("window.n = 7")`;
    await Promise.all([run("return 1"), stack.api.as("globex").run(neighbour, settleIn)]);
  });
  afterAll(async () => {
    await worker.stop?.();
    await stack.stop();
  });

  async function expectNeighbourUnharmed() {
    const code = `(await import("node:child_process")).execSync("true"); return page.evaluate("n")`;
    expect(await stack.api.as("globex").run(neighbour, code)).toMatchObject({ result: 7 });
  }

  test.each([
    ["file://", "await page.goto('file://' + args)", "ERR_FILE_NOT_FOUND"],
    ["fs", `${FS} return fs.readFileSync(args, "utf8")`, "ENOENT"],
    [
      "setInputFiles",
      `const tab = await context.newPage();
       await tab.setContent("<input type=file>");
       await tab.setInputFiles("input", args).finally(() => tab.close())`,
      "ENOENT",
    ],
  ])("a file outside is not found by %s", async (_way, code, error) => {
    expect((await run(code, outside)).error).toContain(error);
  });

  test("the checkout, the data folder and a neighbour's files are not there", async () => {
    const paths = [CLI, stack.dataDir, "/tmp/mine", "/etc/shadow", "/sys", "/usr/bin"];
    const { result } = await run(`${FS} return args.filter((path) => fs.existsSync(path))`, paths);
    expect(result).toEqual(["/usr/bin"]);
  });

  test("no process in it has the worker's settings, or the rest of its environment", async () => {
    const { result } = await run(`${FS}
      const read = (pid) => fs.promises.readFile("/proc/" + pid + "/environ", "utf8").catch(() => "");
      return {
        own: page.constructor.constructor("return process")().env,
        all: (await Promise.all(fs.readdirSync("/proc").filter(Number).map(read))).join(),
      }`);
    expect(JSON.stringify(result.own)).not.toMatch(/ONETAKE_|VITEST/);
    expect(result.all).toContain("HOME=");
    expect(result.all).not.toMatch(/ONETAKE_|VITEST/);
  });

  test("the code is not root, inside or outside, and cannot write to the system", async () => {
    const { result } = await run(`${FS}
      const write = (path) => fs.promises.writeFile(path, "").then(() => "written", (error) => error.code);
      const paths = ["/x", "/dev/x", "/usr/lib/x", "/opt/onetake/runner/x"];
      return [fs.readFileSync("/proc/self/status", "utf8"), await Promise.all(paths.map(write))]`);
    expect(result[0]).toMatch(/^CapEff:\s+0+$/m);
    expect(result[0]).toMatch(/^NoNewPrivs:\s+1$/m);
    expect(result[1]).toEqual(["EROFS", "EROFS", "EROFS", "EROFS"]);

    const executors = descendantsOf(worker.pid).filter(({ command }) =>
      command.includes("runner/executor.js"),
    );
    expect(executors).not.toEqual([]);
    for (const { pid } of executors) expect(statSync(`/proc/${pid}`).uid).not.toBe(0);
  });

  test("Chromium keeps its own sandbox", () => {
    const namespacesOf = (pattern) => {
      const { pid } = descendantsOf(worker.pid).find(({ command }) => command.includes(pattern));
      return /^NSpid:(.*)$/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1].split("\t")
        .length;
    };
    expect(namespacesOf("--type=renderer")).toBeGreaterThan(namespacesOf("runner/executor.js"));
  });

  test("the working folder is bounded", async () => {
    const { result } = await run(`${FS}
      try {
        for (let mebibytes = 0; mebibytes < 200; mebibytes++) fs.appendFileSync("big", Buffer.alloc(${MiB}));
      } catch (error) {
        return [error.code, fs.statSync("big").size];
      } finally {
        fs.rmSync("big");
      }`);
    expect(result).toEqual(["ENOSPC", 129 * MiB]);
  });

  test("a session that uses up its processes leaves its neighbour's alone", async () => {
    const greedy = await stack.api.session();
    const gate = `forks-${session}`;
    const pending = stack.api.run(
      greedy,
      `const { spawn } = await import("node:child_process");
       await fetch("${site.url}/");
       const shell = spawn("sh", ["-c", "for n in $(seq 1500); do sleep 60 & done"], { stdio: "ignore" });
       const exitCode = await new Promise((exited) => shell.on("exit", exited));
       await fetch("${site.url}/gate/${gate}?" + exitCode)`,
    );
    await site.seen(`/gate/${gate}`);
    const sleepers = descendantsOf(worker.pid).filter(({ command }) => command === "sleep 60");
    expect(sleepers.length).toBeGreaterThan(500);
    expect(sleepers.length).toBeLessThan(1024);
    await expectNeighbourUnharmed();
    await stack.api.delete(`/browsers/${greedy}`);
    await pending;
  });

  // Each stops by itself, well above the limit, so that a failure here cannot harm the machine.
  test.each([
    ["the code", "const held = []; for (let n = 0; n < 100; n++) held.push(Buffer.alloc(1e7, 1));"],
    [
      "a page",
      `await page.evaluate(() => {
         window.held = Array.from({ length: 100 }, () => new Uint8Array(1e7).fill(1));
       });`,
    ],
    [
      "files",
      `${FS} for (let n = 0; n < 55; n++) fs.writeFileSync("/tmp/" + n, Buffer.alloc(1e7));`,
    ],
  ])("memory taken by %s stops the session at its limit", async (_taker, code) => {
    await run(`await context.addCookies([{ name: "kept", value: "1", url: "${site.url}" }])`);
    const answer = await run(`${code} await new Promise(() => {})`);
    expect(answer).toMatchObject({ error_code: "browser_crashed", dispatched: "unknown" });
    expect(answer.error).toContain("memory limit of 600 MiB (ONETAKE_MAX_MEMORY_BYTES)");

    expect((await run("return (await context.cookies())[0].name")).result).toBe("kept");
    await expectNeighbourUnharmed();
  });
});

test("no key, code, cookie or password reaches a log, whatever happens to the call", async () => {
  const stack = await startStack({ settings: SETTINGS });
  onTestFinished(() => stack.stop());
  const { api } = stack;
  const session = await api.session({
    on_restart: "continue",
    proxy: { server: site.url, username: "me", password: "secret-password" },
  });
  const cookie = { name: "login", value: "secret-cookie", url: site.url };
  const answers = [
    await api.run(session, `await context.addCookies([${JSON.stringify(cookie)}])`),
    await api.run(session, "throw new Error(args)", { args: "secret-args" }, { key: "secret-key" }),
    await api.run(session, "secret-syntax )"),
    await api.run(session, `process.stderr.write("secret-output"); process.kill(process.ppid, 9)`),
  ];
  await api.execute(session, "secret-code", { unknown: "secret-field" });
  await api.get("/browsers", { headers: { authorization: "Bearer secret-wrong-key" } });
  await Promise.all([api.kill("SIGTERM"), stack.workers[0].kill("SIGTERM")]);

  expect(answers.map(({ success }) => success)).toEqual([true, false, false, false]);
  expect(stack.log()).toContain("ready");
  for (const secret of ["secret-", ...Object.values(KEYS)]) {
    expect(stack.log()).not.toContain(secret);
  }
});
