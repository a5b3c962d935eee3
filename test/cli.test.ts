// biome-ignore-all lint/suspicious/noTemplateCurlyInString: scripts spell their variables so
import { symlinkSync } from "node:fs";
import { basename } from "node:path";
import { Client } from "@onetake/client";
import { findProgram } from "@onetake/process";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { createProject, examplesOf } from "./fixtures/project.ts";
import { startSite } from "./fixtures/site.ts";
import { KEYS, startStack } from "./fixtures/stack.ts";

const page = "<title>Home</title><h1>Hi</h1><a href=/a>A</a>";
const settings = { MAX_STATE_BYTES: 100_000 };
const [stack, site] = await Promise.all([
  startStack({ settings }),
  startSite({ "/": page, "/order": page }),
]);
const client = new Client({ url: stack.api.url, apiKey: KEYS.acme });
const project = createProject({ URL: stack.api.url, API_KEY: KEYS.acme });
const onetake = project.onetake;

afterAll(async () => {
  site.close();
  project.remove();
  await stack.stop();
});

const run = (code, ...flags) => onetake(["run", "-s", "cli", "--code", code, ...flags]);

test("the examples of docs/cli.md run", async () => {
  project.write("manual.sh", examplesOf("docs/cli.md", "sh", site.url));
  const { code, stdout, stderr } = await project.run("bash", ["-euo", "pipefail", "manual.sh"]);
  expect(code, stderr).toBe(0);
  expect(site.count("/order")).toBe(2); // Once by the order, and once by the batch's reload.
  expect(stdout).toMatch(/^Home\n({\n {2}"title": "Home"\n}\n){2}2\n/);
  expect(stdout).toMatch(/execute +shop +success +\d+ +saved +1 +order-1042/);
  expect(stdout).toContain("1 passed");
  expect(project.read("out/receipt.png", "latin1")).toBe(project.read("receipt.png", "latin1"));
}, 120_000);

describe("run", () => {
  test("keeps results on stdout and failures on stderr", async () => {
    expect(await run('console.log("hello"); return [1]')).toEqual({
      code: 0,
      stdout: "hello\n[\n  1\n]\n",
      stderr: "",
    });
    const failed = await run('throw new Error("no stock")');
    expect(failed).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("no stock"),
    });
    const json = await run('throw new Error("no stock")', "--json");
    expect([json.code, JSON.parse(json.stdout).error_code]).toEqual([1, "exception"]);
  });

  test("shows a warning, with --json too", async () => {
    const code = `await page.goto("${site.url}");
      await page.evaluate(() => localStorage.big = String(Math.random()).repeat(20000))`;
    for (const flags of [[], ["--json"]]) {
      const { code: exit, stderr } = await onetake(["run", "-s", "big", "-c", code, ...flags]);
      expect([exit, stderr]).toEqual([0, expect.stringMatching(/^Warning: /)]);
    }
    await onetake(["sessions", "delete", "big"]);
  });

  test("Ctrl-C cancels the call", async () => {
    const running = run(`await fetch("${site.url}/never")`, "--key", "interrupted");
    await site.seen("/never");
    running.child.kill("SIGINT");
    expect((await running).code).toBe(130);
    const { items } = await client.calls.list({ idempotency_key: "interrupted" });
    expect(items).toMatchObject([{ state: "settled", error_code: "cancelled" }]);
  });

  test("reads a file saved on Windows", async () => {
    project.write("windows.json", '\ufeff{"steps": [\r\n{"action":"evaluate","code":"6*7"}]}\r\n');
    const { stdout } = await onetake(["batch", "windows.json", "-s", "cli", "--json"]);
    expect(JSON.parse(stdout).results[0].data).toBe(42);
  });
});

test.each([
  [["run"], "either as a file or with --code"],
  [["run", "missing.ts"], "Cannot read missing.ts: no such file"],
  [["run", "utf16.ts"], "utf16.ts is not UTF-8"],
  [["run", "-c", "1", "--args", "{a:1}"], "--args is not valid JSON"],
  [["run", "-c", "1", "--timeout", "9999"], "timeout_sec"],
  [["run", "-c", "1", "--session", ""], "A session name is"],
  [["run", "--cod", "1"], "Did you mean --code?"],
  [["step", "-s", "cli", '{"action":"fly"}'], "action"],
  [["replay", "utf16.ts", "--from", "2"], "--from needs --session and --plan-digest"],
  [["sessions", "create", "--options", "null.json"], "null.json must hold a JSON object"],
  [["sessions", "--url", "localhost:7070"], "must look like http://"],
])("%j is bad usage", async (args, message) => {
  project.write("utf16.ts", Buffer.from("\ufeffreturn 1", "utf16le"));
  project.write("null.json", "null");
  expect(await onetake(args)).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});

test("with --json an error is JSON too", async () => {
  const { code, stdout } = await onetake(["sessions", "get", "nobody", "--json"]);
  expect([code, JSON.parse(stdout)]).toMatchObject([
    1,
    { code: "session_not_found", dispatched: "no" },
  ]);
  const misused = await run("1", "--timeout", "soon", "--json");
  expect([misused.code, JSON.parse(misused.stdout).code]).toEqual([2, "bad_usage"]);
});

test("a step's own timeout and key are the call's", async () => {
  const step = JSON.stringify({ action: "wait", ms: 5000, timeout_sec: 1, idempotencyKey: "own" });
  await onetake(["step", "-s", "cli", step]);
  const { items } = await client.calls.list({ idempotency_key: "own" });
  expect(items).toMatchObject([{ error_code: "timeout" }]);
});

test("a call that waits when its session is deleted does not create it again", async () => {
  const doomed = await client.sessions.open("doomed");
  await doomed.submit("execute", { code: `await fetch("${site.url}/gate/doomed")` });
  const code = `await fetch("${site.url}/resurrected")`;
  const waiting = onetake(["run", "-s", "doomed", "--key", "doomed", "--code", code]);
  const admitted = async () => (await client.calls.list({ idempotency_key: "doomed" })).items;
  await expect.poll(admitted).toHaveLength(1);
  await doomed.delete();
  expect([(await waiting).code, site.count("/resurrected")]).toEqual([1, 0]);
});

test("a file that cannot be saved does not make the call look refused", async () => {
  const code = `(await import("node:fs")).writeFileSync("gone.txt", "x")`;
  await run(code, "--key", "gone");
  await client.session("cli").files.delete("gone.txt");
  const repeated = await run(code, "--key", "gone", "--save", "out", "--json");
  expect([repeated.code, JSON.parse(repeated.stdout).success]).toEqual([1, true]);
  expect(repeated.stderr).toContain("The call ran, but");
  const id = JSON.parse(repeated.stdout).call_id;
  const got = await onetake(["calls", "get", id, "--save", "out", "--json"]);
  expect([got.code, JSON.parse(got.stdout).state]).toEqual([1, "settled"]);
});

test("piped cells may span lines, and stop at the first failure", async () => {
  const input = "const add = (a: number) => {\n  return a + 1;\n}\nadd(41)\nnope\nadd(1)\n";
  const { code, stdout, stderr } = await onetake(["repl", "-s", "cli"], { input });
  expect([code, stdout]).toEqual([1, "42\n"]);
  expect(stderr).toContain("nope is not defined");
});

test("a failed replay prints the flags that resume it", async () => {
  project.write("resume.ad", "open ${SITE}/resume\nis exists id=late\nget text id=late");
  const replay = (...flags) =>
    onetake(["replay", "resume.ad", "-s", "cli", ...flags], { env: { AD_VAR_SITE: site.url } });
  const failed = await replay();
  expect([failed.code, failed.stderr]).toEqual([1, expect.stringContaining("at resume.ad:2")]);

  await run('await page.setContent("<p id=late>Arrived</p>")');
  const resumed = await replay(.../To resume, add: (.*)/.exec(failed.stderr)[1].split(" "));
  expect([resumed.code, resumed.stdout]).toEqual([0, expect.stringContaining("Arrived")]);
  expect(site.count("/resume")).toBe(1);
});

test("files get replaces only a file that it is told to", async () => {
  await onetake(["files", "put", "-", "notes.txt", "-s", "cli"], { input: "theirs" });
  project.write("notes.txt", "mine");
  expect((await onetake(["files", "get", "notes.txt", "-s", "cli"])).code).toBe(2);
  expect(project.read("notes.txt")).toBe("mine");
  expect((await onetake(["files", "get", "notes.txt", "-", "-s", "cli"])).stdout).toBe("theirs");
});

test("every command's help has an example", async () => {
  const { stdout } = await onetake(["--help"]);
  const names = Array.from(
    stdout.matchAll(/^ {2}(?!help|onetake)([a-z]+) /gm),
    (match) => match[1],
  );
  expect(names).toEqual(expect.arrayContaining(["run", "test", "mcp", "dev", "doctor"]));
  for (const name of names) {
    expect((await onetake([name, "--help"])).stdout).toMatch(
      new RegExp(`Examples?:\\n.*onetake ${name}`),
    );
  }
});

describe("with no server", () => {
  const alone = () => {
    const own = createProject();
    onTestFinished(own.remove);
    return own;
  };

  test("commands started at once take turns on a stack that keeps sessions and keys", async () => {
    const { onetake } = alone();
    const code = `await page.goto("${site.url}/alone"); await page.evaluate(() => localStorage.n = 7); return 1`;
    const order = () => onetake(["run", "-s", "shop", "--key", "once", "-c", code]);
    expect(await Promise.all([order(), order()])).toMatchObject([
      { code: 0, stdout: "1\n" },
      { code: 0, stdout: "1\n" },
    ]);
    expect(site.count("/alone")).toBe(1);
    const later = await onetake([
      "run",
      "-s",
      "shop",
      "-c",
      "return page.evaluate(() => localStorage.n)",
    ]);
    expect(later).toMatchObject({ code: 0, stdout: "7\n" });
  }, 120_000);

  test("a bad setting is bad usage, and says that nothing ran", async () => {
    const env = { ONETAKE_SLOTS: "many" };
    const { code, stdout } = await alone().onetake(["run", "-c", "1", "--json"], { env });
    expect([code, JSON.parse(stdout)]).toMatchObject([2, { code: "bad_usage", dispatched: "no" }]);
  });

  test("a running dev is found, and its key is given to no other server", async () => {
    const { onetake } = alone();
    const dev = onetake(["dev", "--port", "0"]);
    onTestFinished(() => dev.child.kill("SIGINT") && dev);
    await new Promise((ready) => dev.child.stdout.once("data", ready));
    expect(await onetake(["sessions", "--json"])).toEqual({ code: 0, stdout: "[]\n", stderr: "" });
    expect(await onetake(["sessions", "--url", site.url])).toMatchObject({ code: 2 });
    expect(site.count("/browsers")).toBe(0);
  });

  test.each([
    ["Redis", "chromium"],
    ["Chromium", "redis"],
  ])("a missing %s is one line that says how to get it", async (missing, present) => {
    const { onetake, path } = alone();
    for (const program of [findProgram(present), findProgram("bwrap"), "/usr/bin/flock"].filter(
      Boolean,
    )) {
      symlinkSync(program, path(`node_modules/.bin/${basename(program)}`));
    }
    const env = { PATH: path("node_modules/.bin"), HOME: path(".") };
    const advice = `${missing} was not found. Install it with: .*\\n`;
    expect(await onetake(["run", "-c", "return 1"], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(`^onetake: ${advice}$`),
    });
    expect(await onetake(["doctor"], { env })).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(`✗ ${missing}.*\\n  Fix: ${advice}`),
    });
  });
});
