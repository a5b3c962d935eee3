import { execFileSync } from "node:child_process";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

const MEMORY_BYTES = 1024 ** 3;
const OUTPUT_BYTES = 256 * 1024;
const SOON = { timeout_sec: 1 };
/** The 1 s that a stopped call has to answer in, and as much again for a busy machine. */
const STOP_MS = 2000;

let stack, site, session, neighbour;
const run = (code, fields, options) => stack.api.run(session, code, fields, options);
const mark = () =>
  run(`await page.goto("${site.url}/set-cookie"); await page.evaluate("kept = 1")`);
const marks = async () => (await run(`return page.evaluate("[document.cookie, kept]")`)).result;

function processesUnder(pid) {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((row) => row.trim().split(/\s+/).map(Number));
  const under = (parent) =>
    rows.filter((row) => row[1] === parent).flatMap(([child]) => [child, ...under(child)]);
  return under(pid).length;
}

function residentKiB(pid) {
  return Number(execFileSync("ps", ["-o", "rss=", "-p", `${pid}`], { encoding: "utf8" }));
}

beforeAll(async () => {
  [stack, site] = await Promise.all([
    startStack({ settings: { MAX_MEMORY_BYTES: MEMORY_BYTES } }),
    startSite({
      "/set-cookie": `<script>document.cookie = "flavour=plain"</script>`,
      "/form": `<form method="post" action="/posted"><button>Go</button></form>`,
      "/once": (_, response) => response.writeHead(site.count("/once") > 1 ? 204 : 200).end(),
    }),
  ]);
  [session, neighbour] = await Promise.all([
    stack.api.session({ on_restart: "continue" }),
    stack.api.session(),
  ]);
  await stack.api.run(neighbour, `globalThis.since = await page.evaluate("since = 7")`);
});
afterAll(async () => {
  await stack?.stop();
  site?.close();
});

afterEach(async () => {
  const [own, other] = await Promise.all([
    run(`await page.goto("${site.url}/works"); return page.title()`),
    stack.api.run(neighbour, `return [since, await page.evaluate("since")]`),
  ]);
  expect(own).toMatchObject({ success: true, result: "works", stdout: "", stderr: "" });
  expect(other).toMatchObject({ success: true, result: [7, 7], generation: 1 });
});

describe("code that never ends", () => {
  test.each([
    "for (;;) {}",
    "for (;;) await 0",
    "await new Promise(() => {})",
    "await page.evaluate(() => { for (;;) {} })",
    "await page.evaluate(() => { setInterval(() => { for (;;) {} }) }); for (;;) await page.title()",
    `page.on("dialog", () => {}); await page.evaluate(() => alert())`,
  ])("%s is stopped in time, and keeps its output, tab and cookies", async (code) => {
    await mark();
    const answer = await run(`console.log("so far"); ${code}`, SOON);
    expect(answer).toMatchObject({
      error_code: "timeout",
      dispatched: "unknown",
      stdout: "so far\n",
      attempts: [{ success: false }],
    });
    expect(answer.duration_ms).toBeLessThan(1000 + STOP_MS);
    expect(await marks()).toEqual(["flavour=plain", 1]);
  });

  test("in a tab that nobody uses does not keep a new executor from the others", async () => {
    await run(`const idle = await context.newPage();
      await page.bringToFront();
      await idle.evaluate(() => void setTimeout(() => { for (;;) {} }, 100));
      await page.waitForTimeout(300);`);
    await run("process.exit()");
    expect((await run("return page.title()", { timeout_sec: 6 })).success).toBe(true);
    await run(`const cdp = await browser.newBrowserCDPSession();
      const { targetInfos } = await cdp.send("Target.getTargets");
      await cdp.send("Target.closeTarget", targetInfos.find(({ url }) => url === "about:blank"));`);
  });

  test("does nothing after its timeout, nor do the processes that it started", async () => {
    const late = `setTimeout(() => fetch("${site.url}/late", { method: "POST" }), 2000)`;
    const answer = await run(
      `(await import("node:child_process")).spawn("sh", ["-c", "sleep 2; touch late"]);
       await new Promise(() => ${late});`,
      SOON,
    );
    expect(answer.error_code).toBe("timeout");
    const later = await run(`await page.waitForTimeout(1500);
      return (await import("node:fs")).existsSync("late")`);
    expect(later.result).toBe(false);
    expect(site.count("/late")).toBe(0);
  });

  test("leaves no process behind, twenty times over", { timeout: 180_000 }, async () => {
    const before = processesUnder(stack.workers[0].pid);
    for (let round = 0; round < 20; round++) {
      const answer = await run(`await page.goto("${site.url}/never", { timeout: 0 })`, SOON);
      expect(answer.error_code).toBe("timeout");
    }
    expect(site.count("/never")).toBeGreaterThanOrEqual(20);
    await expect.poll(() => processesUnder(stack.workers[0].pid)).toBeLessThanOrEqual(before);
  });
});

describe("a save that is slow", () => {
  // The dialog is dismissed once the code has returned, so `/saving` marks the start of the save.
  const holdsItsDatabase = (name) => `await page.goto("${site.url}/held");
    page.on("dialog", () => {});
    await Promise.all([page.waitForEvent("dialog"), page.evaluate(() => {
      const opening = indexedDB.open("held");
      opening.onupgradeneeded = () => opening.result.createObjectStore("rows");
      const put = () => opening.result.transaction("rows", "readwrite").objectStore("rows").put(1, 1);
      opening.onsuccess = () => {
        put();
        put().onsuccess = () => {
          alert();
          navigator.sendBeacon("/saving/${name}");
          for (;;);
        };
      };
    })]);
    return "done"`;

  test.for([
    ["timeout", { timeout_sec: 1 }],
    ["cancel", {}],
  ])("outlasts a %s without failing the call", async ([name, fields], { onTestFinished }) => {
    const { api } = stack;
    const own = await api.session();
    onTestFinished(() => api.delete(`/browsers/${own}`));
    await api.run(own, `await page.goto("${site.url}/held"); globalThis.kept = 1`);
    const answer = api.run(own, holdsItsDatabase(name), fields, { key: name });
    await site.seen(`/saving/${name}`);
    if (name === "cancel") {
      const [{ call_id }] = (await api.get(`/calls?idempotency_key=${name}`)).body;
      await api.call(`/calls/${call_id}/cancel`);
    }
    expect(await answer).toMatchObject({ success: true, result: "done", durability: "unsaved" });
    expect(await api.run(own, "return kept")).toMatchObject({ result: 1, generation: 1 });
  });
});

describe("crashes", () => {
  const crashAt = (path) =>
    run(`await page.goto("${site.url}${path}"); await page.goto("chrome://crash")`);
  const crashAfterPost = () =>
    run(`await page.goto("${site.url}/form");
      await Promise.all([page.waitForURL("**/posted"), page.click("button")]);
      await page.goto("chrome://crash")`);

  test("a crashed tab fails the call, and comes back at its page", async () => {
    const answer = await crashAt("/works");
    expect(answer).toMatchObject({ success: false, error: expect.stringMatching(/tab crashed/) });
    expect(await run("return page.title()")).toMatchObject({
      result: "works",
      tab: answer.tab,
    });
  });

  test("a crashed tab whose page is no longer served comes back blank", async () => {
    await crashAt("/once");
    const answer = await run("return page.evaluate(() => location.href)", { timeout_sec: 10 });
    expect(answer.result).toBe("about:blank");
    expect(site.count("/once")).toBe(2);
  });

  test("a crashed tab never posts its form again", async () => {
    await crashAfterPost();
    expect((await run("return page.evaluate(() => location.href)")).result).toBe("about:blank");
    expect(site.count("/posted")).toBe(1);
  });

  test("a crashed tab that came back blank can go to its site at once, twenty times over", async () => {
    for (let round = 0; round < 20; round++)
      expect((await crashAfterPost()).error).toMatch(/tab crashed.*chrome:\/\/crash/);
  });

  test("a killed browser fails the call with that cause", async () => {
    const answer = await run(`const cdp = await browser.newBrowserCDPSession();
      const { processInfo } = await cdp.send("SystemInfo.getProcessInfo");
      console.log("killing");
      process.kill(processInfo.find(({ type }) => type === "browser").id, "SIGKILL");
      await new Promise(() => {});`);
    expect(answer).toMatchObject({
      error_code: "browser_crashed",
      durability: "unknown",
      stdout: "killing\n",
    });
  });

  test.each(["page", "context", "browser"])("%s.close() succeeds", async (name) => {
    expect((await run(`await ${name}.close()`)).success).toBe(true);
  });

  test("process.exit() is the executor's crash, and is not retried", async () => {
    const answer = await run(`await fetch("${site.url}/exit"); process.exit(3)`, { retries: 2 });
    expect(answer).toMatchObject({ error_code: "executor_crashed", dispatched: "unknown" });
    expect(answer.error).toContain("exit code 3");
    expect(site.count("/exit")).toBe(1);
  });

  test.each(["new Array(1e6).fill(all.length)", "Buffer.alloc(1e7, 1)"])(
    "allocating %s without end is stopped, with memory as the cause",
    async (allocation) => {
      const answer = await run(`const all = []; for (;;) all.push(${allocation})`);
      expect(answer).toMatchObject({ success: false, error: expect.stringMatching(/memory/) });
    },
  );
});

describe("what a call leaves behind", () => {
  test("its dialog listener does not hold up the next call's alert", async () => {
    await run(`page.on("dialog", () => {}); context.on("dialog", () => {})`);
    expect((await run("await page.evaluate(() => alert())", { timeout_sec: 10 })).success).toBe(
      true,
    );
  });

  test.each(["", ".catch(() => {})"])("a goto%s that timed out blocks no tab", async (caught) => {
    await run(`await page.goto("${site.url}/never", { timeout: 300 })${caught}`);
    expect((await run("return page.evaluate(() => 1)", { timeout_sec: 5 })).result).toBe(1);
  });

  test("a dialog that it leaves open is dismissed", async () => {
    await run(
      `await Promise.all([page.waitForEvent("dialog"), page.evaluate("setTimeout(alert), 0")])`,
    );
  });

  test("its timers, loops, routes and unfinished actions end with it", async () => {
    const ping = `() => fetch("${site.url}/left")`;
    await run(`
      const pause = (await import("node:timers/promises")).setTimeout;
      await context.route("**/*", (route) => route.abort());
      setInterval(${ping}, 100);
      globalThis.setTimeout(${ping}, 100);
      pause(100).then(${ping});
      page.on("request", ${ping});
      (async () => { for (;;) await page.evaluate("window.turns = performance.now()") })();
      page.click("button");`);
    const later = await run(`
      await page.goto("${site.url}/form");
      await page.waitForTimeout(400);
      return [page.url(), await page.evaluate("typeof turns")]`);
    expect(later).toMatchObject({ result: [`${site.url}/form`, "undefined"], stderr: "" });
    expect(site.count("/left")).toBe(0);
  });

  test("a throw in a handler or a timer, or a stray rejection, is only reported", async () => {
    const answer = await run(`
      await page.route("**/thrown", () => { throw new Error("from a route") });
      await page.goto("${site.url}/thrown").catch(() => page.waitForURL("chrome-error://**"));
      await new Promise((resolve) => setTimeout(() => { resolve(); throw new Error("from a timer") }));
      setTimeout(() => { throw new Error("too late") }, 50);
      Promise.reject(new Error("from nowhere"));
      return "done";`);
    expect(answer).toMatchObject({ success: true, result: "done" });
    expect(answer.stderr).toMatch(/from a route[\s\S]*from a timer[\s\S]*from nowhere/);
    expect(await run("await page.waitForTimeout(100)")).toMatchObject({
      success: true,
      stderr: "",
    });
  });

  test("a page of its own may be called page", async () => {
    const answer = await run(`const page = await context.newPage();
      await page.goto("${site.url}/own");
      const title = await page.title();
      await page.close();
      return title;`);
    expect(answer.result).toBe("own");
  });

  test("a deleted session leaves nothing under its name", async () => {
    const name = await stack.api.session();
    const look = `await page.goto("${site.url}/"); const fs = await import("node:fs");
      return [await page.evaluate("[document.cookie, localStorage.length]"), fs.readdirSync(".")]`;
    await stack.api.run(
      name,
      `await page.goto("${site.url}/set-cookie"); await page.evaluate("localStorage.a = 1");
       (await import("node:fs")).writeFileSync("note", "x")`,
    );
    expect((await stack.api.run(name, look)).result).toEqual([["flavour=plain", 1], ["note"]]);
    await stack.api.delete(`/browsers/${name}`);
    await stack.api.session({ name });
    expect((await stack.api.run(name, look)).result).toEqual([["", 0], []]);
    await stack.api.delete(`/browsers/${name}`);
  });
});

describe("results and errors", () => {
  test.each([
    ["const a = { list: [] }; a.list.push(a); return a", "result.list[0] closes a cycle"],
    ["return { n: 1n }", "result.n is a BigInt"],
    ["return [() => {}]", "result[0] is a function"],
    ["return page", "result is a Playwright Page"],
    [`return { "a b": page.locator("a") }`, `result["a b"] is a Playwright Locator`],
    ["return { title: page.title() }", "result.title is a promise"],
  ])("%s is refused, naming the path", async (code, words) => {
    expect(await run(code)).toMatchObject({
      error_code: "result_not_serializable",
      error: expect.stringContaining(words),
    });
  });

  test("a Map, Set, Date, Error and Buffer keep their content", async () => {
    const answer = await run(`return [new Map([["k", 1]]), new Set([2]), new Date(0),
      new RangeError("far"), Buffer.from("hi")]`);
    expect(answer.result).toEqual([
      [["k", 1]],
      [2],
      "1970-01-01T00:00:00.000Z",
      { name: "RangeError", message: "far", stack: "RangeError: far\n    at code.ts:2:7" },
      { type: "Buffer", base64: "aGk=" },
    ]);
  });

  test("a lone surrogate and text in any script are the same, first time and replayed", async () => {
    const text = "aé日本語😀עברית".repeat(30_000);
    const code = `const bytes = Buffer.from("日本");
      for (const byte of bytes) process.stdout.write(Buffer.of(byte));
      return ["\\ud83d", await page.evaluate((text) => text, args)]`;
    const send = () => stack.api.execute(session, code, { args: text }, { key: "scripts" });
    const [first, replayed] = [await send(), await send()];
    expect(first.body).toMatchObject({ result: ["\ud83d", text], stdout: "日本" });
    expect(replayed.bytes.equals(first.bytes)).toBe(true);
  });

  test("a huge result and endless output are cut off inside the sandbox", async () => {
    const before = residentKiB(stack.workers[0].pid);
    expect((await run(`return "x".repeat(2e8)`)).error_code).toBe("result_too_large");
    const noisy = await run(`for (;;) console.log("é".repeat(1e5))`, SOON);
    expect(noisy).toMatchObject({ error_code: "timeout", output_truncated: true });
    expect(OUTPUT_BYTES - Buffer.byteLength(noisy.stdout)).toBe(1);
    expect(residentKiB(stack.workers[0].pid) - before).toBeLessThan(64 * 1024);
  });

  test.each([
    ["throw null", "null"],
    ["throw { code: 7 }", "{ code: 7 }"],
    [`throw "plain"`, "plain"],
  ])("%s shows the value", async (code, shown) => {
    expect(await run(code)).toMatchObject({
      error_code: "exception",
      error: expect.stringContaining(shown),
    });
  });

  test("code that is one function is told to send the body", async () => {
    expect(await run("async (page) => page.title()")).toMatchObject({
      error_code: "syntax_error",
      dispatched: "no",
      error: expect.stringContaining("body"),
    });
  });
});
