import { afterAll, beforeAll, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

const IMAGE_BYTES = 20_000;

let stack, site, session;
const cell = (code, fields, options) =>
  stack.api.call(`/browsers/${session}/repl`, { code, ...fields }, options);
const text = (channel, text) => ({ type: "text", channel, text });

beforeAll(async () => {
  const settings = {
    MAX_IMAGE_BYTES: IMAGE_BYTES,
    MAX_CELL_IMAGE_BYTES: 2 * IMAGE_BYTES,
    MAX_OUTPUT_BYTES: 2000,
  };
  [stack, site] = await Promise.all([startStack({ settings }), startSite()]);
  session = await stack.api.session();
});
afterAll(async () => {
  await stack?.stop();
  site?.close();
});

test("top-level bindings persist, live, and may be declared again", async () => {
  const first = await cell(`var a = 1; let b: number = await 2; const c = 3;
    enum Level { Low = 4 }
    class Sum { get value() { return a + b + c + Level.Low } }
    function sum() { return new Sum().value }`);
  expect(first).toMatchObject({ success: true, content: [], content_truncated: false });
  expect(first).not.toHaveProperty("result");
  expect(await cell("b = 20; const c = 300; [sum(), repl.id]")).toMatchObject({
    result: [325, first.repl_id],
    repl_id: first.repl_id,
  });
});

test("it shares the active tab with execute, and imports modules", async () => {
  const loaded = await cell(`await page.goto("${site.url}/shared")`);
  expect(loaded.success).toBe(true);
  expect(loaded).not.toHaveProperty("result");
  expect((await stack.api.run(session, "return page.title()")).result).toBe("shared");
  await stack.api.run(session, `await (await context.newPage()).goto("${site.url}/newer")`);
  const code = `const { basename } = await import("node:path"); basename(page.url()) + " import(x)"`;
  expect((await cell(code)).result).toBe("newer import(x)");
});

test("text and images come in order", async () => {
  const { content } = await cell(`repl.write("a"); repl.write({ b: 1 }); console.log("c");
    const shot = await page.screenshot({ type: "jpeg", clip: { x: 0, y: 0, width: 9, height: 9 } });
    repl.emitImage(shot);
    console.error("d");
    repl.emitImage("data:image/jpeg;base64," + shot.toString("base64"));
    repl.help()`);
  const image = { type: "image", mime_type: "image/jpeg", data_b64: content[2].data_b64 };
  expect(content).toEqual([
    text("write", "a{ b: 1 }"),
    text("stdout", "c\n"),
    image,
    text("stderr", "d\n"),
    image,
    text("write", expect.stringContaining("repl.emitImage")),
  ]);
});

test("output past a limit is cut and flagged, and a bad image is refused", async () => {
  const padded = (size) => `repl.emitImage(Buffer.concat([shot], ${size}))`;
  const full = await cell(`for (let i = 0; i < 3; i++) ${padded(IMAGE_BYTES)}`);
  expect(full).toMatchObject({ success: true, content_truncated: true, content: { length: 2 } });
  expect(await cell(`repl.write("x".repeat(2001))`)).toMatchObject({
    content: [text("write", "x".repeat(2000))],
    content_truncated: true,
  });
  expect((await cell(padded(IMAGE_BYTES + 1))).error).toContain("over the limit");
  expect((await cell(`repl.emitImage(Buffer.from("words"))`)).error).toContain("PNG");
});

test("a throw, a syntax error and a stray rejection keep the variables", async () => {
  await cell("let kept = 1;\nfunction fail(why: string): never { throw new Error(why) }");
  const thrown = await cell(`kept++; fail("on purpose")`);
  expect(thrown).toMatchObject({ error_code: "exception", error: "on purpose" });
  expect(thrown.stack).toMatch(/at fail \(cell-\d+\.ts:2:43\)\n.*at cell-\d+\.ts:1:9$/);
  expect(thrown).not.toHaveProperty("repl_terminated");
  expect(await cell("kept++; let = = 1")).toMatchObject({
    error_code: "syntax_error",
    dispatched: "no",
  });
  expect(await cell(`Promise.reject(new Error("stray")); kept`)).toMatchObject({
    result: 2,
    content: [text("stderr", expect.stringContaining("stray"))],
  });
});

test("a name that is declared twice is a syntax error only if none of the cell ran", async () => {
  await stack.api.put(`/browsers/${session}/files/twice.mjs`, "const a = 1; const a = 2");
  await cell("let ran = 0, lexical; var plain");
  for (const clash of ["var lexical", "const lexical = 1", "function lexical() {}", "let plain"]) {
    expect(await cell(`ran++; ${clash}`), clash).toMatchObject({
      error_code: "syntax_error",
      dispatched: "no",
    });
  }
  const late = [
    `await import("./twice.mjs")`,
    `eval("var lexical")`,
    `new Function("let a; let a")`,
  ];
  for (const clash of late) {
    expect(await cell(`ran++; ${clash}`), clash).toMatchObject({
      error: expect.stringContaining("has already been declared"),
      error_code: "exception",
      dispatched: "yes",
    });
  }
  expect((await cell("ran")).result).toBe(late.length);
});

test("its listeners live on, and what they print comes with the next cell", async () => {
  await cell(`void page.on("dialog", (it) => { console.log(it.message()); it.accept("yes") })`);
  await stack.api.run(
    session,
    `await page.evaluate("void fetch('/gate/ask').then(() => fetch(prompt('asked')))")`,
  );
  site.open("ask");
  await site.seen("/yes");
  expect((await cell("1")).content).toEqual([text("stdout", "asked\n")]);
});

test("closing the browser keeps the variables, and the next cell has a page", async () => {
  await cell("await browser.close()");
  expect((await cell("[kept, await page.title()]")).result).toEqual([2, "newer"]);
});

test.each([
  ["for (;;);", "timeout"],
  ["process.exit()", "executor_crashed"],
])("%s ends the REPL, and the browser survives", async (code, error_code) => {
  const { repl_id } = await cell("var lost = 1");
  expect(await cell(`repl.write("last"); ${code}`, { timeout_sec: 1 })).toMatchObject({
    error_code,
    repl_id,
    repl_terminated: true,
    content: [text("write", "last")],
  });
  const next = await cell("[typeof lost, await page.title()]");
  expect(next.result).toEqual(["undefined", "newer"]);
  expect(next.repl_id).not.toBe(repl_id);
});

test("reset cancels a hung cell, and its retry leaves a later cell's variables alone", async () => {
  const hung = cell(`var before = await fetch("${site.url}/hung"); for (;;);`);
  await site.seen("/hung");
  const reset = () => cell("typeof before", { reset: true }, { key: "reset" });
  const answer = await reset();
  expect(answer.result).toBe("undefined");
  expect(await hung).toMatchObject({ error_code: "cancelled", repl_terminated: true });

  await cell("var after = 1");
  expect(await reset()).toEqual(answer);
  expect((await cell("after")).result).toBe(1);
  expect((await cell("", { reset: true })).repl_id).not.toBe(answer.repl_id);
  expect((await cell("typeof after")).result).toBe("undefined");
});

test("a cell's names are its own, also those of Node's globals", async () => {
  await cell(`const URL = "${site.url}/own", Buffer = 1, JSON = 2; var setImmediate = 3;
    function process() { return 4 }
    const performance = await page.evaluate(() => performance.timeOrigin > 0)`);
  const used = await cell(`await page.goto(URL); await page.waitForURL(/own/);
    [await page.title(), (await page.request.get(URL)).status(), (await fetch(URL)).status,
      Buffer + JSON + setImmediate + process(), performance, {}]`);
  expect(used.result ?? used).toEqual(["own", 200, 200, 10, true, {}]);
  const kinds = await cell(`[[] instanceof Array, {} instanceof Object, page instanceof Object,
    context.pages() instanceof Array, await page.goto("?").catch((it) => it instanceof Error)]`);
  expect(kinds.result).toEqual([true, true, true, true, true]);
});

test("a goto that timed out is stopped, and one that is kept for later is not", async () => {
  await cell(`await page.goto("${site.url}/never", { timeout: 300 }).catch(() => {})`);
  expect((await cell("await page.evaluate(() => 1)", { timeout_sec: 5 })).result).toBe(1);
  await cell(`const going = page.goto("${site.url}/gate/kept"); await page.waitForRequest(/kept/)`);
  site.open("kept");
  expect((await cell("(await going).status()")).result).toBe(200);
});

test.each(["page = await context.newPage()", "var page = context.pages().at(-1)"])(
  "after %s, page stays when another tab becomes active",
  async (assignment) => {
    await cell(`${assignment}; const mine = page`, { reset: true });
    await cell(`await Promise.all([page.waitForEvent("popup"), page.evaluate("void open()")])`);
    expect((await cell("page === mine")).result).toBe(true);
  },
);
