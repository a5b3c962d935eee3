import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startSite } from "../fixtures/site.ts";
import { startStack } from "../fixtures/stack.ts";
import { STEP_PAGES } from "../fixtures/step-pages.ts";
import { openSession, refOf } from "../fixtures/step-session.ts";

let stack;
let site;
let session;

beforeAll(async () => {
  [stack, site] = await Promise.all([startStack(), startSite(STEP_PAGES)]);
  session = await openSession(stack);
});

afterAll(async () => {
  site?.close();
  await stack?.stop();
});

const act = (action, fields?) => session.act(action, fields);
const data = (action, fields?) => session.data(action, fields);
const goto = (path) => data("goto", { url: site.url + path });
const evaluate = (code) => data("evaluate", { code });
const snapshot = async (fields?) => (await data("snapshot", fields)).snapshot;

describe("navigation", () => {
  test("goto, back, forward and reload", async () => {
    expect(await goto("/one")).toEqual({ url: `${site.url}/one`, title: "one", status: 200 });
    await goto("/two");
    expect(await data("back")).toMatchObject({ title: "one" });
    expect(await data("forward")).toMatchObject({ title: "two" });
    const loads = site.count("/two");
    await data("reload");
    expect(site.count("/two")).toBe(loads + 1);
  });

  test("a page that never answers is given up, and the old one stays", async () => {
    await goto("/one");
    const answer = await act("goto", { url: `${site.url}/never`, timeout_ms: 300 });
    expect(answer).toMatchObject({ error_code: "step_timeout", dispatched: "unknown" });
    expect(await evaluate("document.title")).toBe("one");
  });

  test("a page that cannot be loaded is a failed navigation", async () => {
    const answer = await act("goto", { url: `${site.url}/loop` });
    expect(answer).toMatchObject({ error_code: "navigation_failed", dispatched: "yes" });
    expect(answer.error).toContain("ERR_TOO_MANY_REDIRECTS");
    await goto("/one");
  });

  test("tabs open, switch and close, and execute follows the active one", async () => {
    await goto("/form");
    expect((await data("new_tab", { url: `${site.url}/two` })).tabs).toEqual([
      { index: 0, url: `${site.url}/form`, active: false },
      { index: 1, url: `${site.url}/two`, active: true },
    ]);
    expect((await session.execute("return page.title()")).result).toBe("two");
    await data("switch_tab", { index: 0 });
    await data("click", { selector: "#popup" });
    await data("switch_tab", { index: 2 });
    await expect.poll(() => evaluate("document.title")).toBe("popup");
    await data("close_tab");
    expect((await data("close_tab", { index: 1 })).tabs).toEqual([
      { index: 0, url: `${site.url}/form`, active: true },
    ]);
    const missing = await act("switch_tab", { index: 5, timeout_ms: 2000 });
    expect(missing).toMatchObject({ error_code: "tab_not_found", dispatched: "no" });
  });

  test("scroll goes by screens or pixels, or to an element", async () => {
    await goto("/form");
    expect(await data("scroll", { direction: "down" })).toEqual({ x: 0, y: 720 });
    expect(await data("scroll", { direction: "up", amount: 20 })).toEqual({ x: 0, y: 700 });
    expect(await data("scroll", { selector: "html", amount: 50 })).toEqual({ x: 0, y: 750 });
    await data("scroll", { selector: "#end" });
    expect(await evaluate("scrollY")).toBeGreaterThan(4000);
  });
});

describe("input and reading", () => {
  test("click and hover, by selector and by point", async () => {
    await goto("/form");
    await data("hover", { selector: "#pad" });
    await data("click", { selector: "#pad", count: 2 });
    await data("click", { x: 1250, y: 20, button: "right" });
    expect(await data("get", { what: "text", selector: "#log" })).toBe("over click1 click2 menu");
  });

  test("fill, type, press, check and select", async () => {
    await goto("/form");
    await data("fill", { selector: "#name", text: "Zoë " });
    await data("type", { text: "李 😀x" });
    await data("press", { key: "Backspace" });
    await data("type", { selector: "#search", text: "tea" });
    await data("check", { selector: "#agree" });
    await data("select", { selector: "#size", value: "Large" });
    expect(await evaluate("[search.value, agree.checked, size.value]")).toEqual(["tea", true, "l"]);
    expect(await data("get", { what: "value", selector: "#name" })).toBe("Zoë 李 😀");
    await data("press", { selector: "#name", key: "Enter" });
    await site.seen("/sent");
  });

  test("check clicks once, also where the click removes its box", async () => {
    await goto("/form");
    await evaluate(
      `document.body.innerHTML = '<input type=checkbox onclick=this.remove()>'.repeat(3)`,
    );
    await data("check", { selector: "input:first-child", timeout_ms: 3000 });
    expect(await evaluate("document.body.children.length")).toBe(2);
    await evaluate(`document.body.innerHTML = '<input type=checkbox onclick="return false">'`);
    expect((await act("check", { selector: "input" })).error_code).toBe("action_failed");
  });

  test("upload takes a session's file, and a missing one is not retried", async () => {
    await goto("/form");
    await session.putFile("notes.txt", "milk");
    await data("upload", { selector: "#file", file: "notes.txt" });
    expect(await evaluate("await file.files[0].text()")).toBe("milk");
    const missing = await act("upload", { selector: "#file", file: "none.txt", retries: 3 });
    expect(missing).toMatchObject({ error_code: "file_not_found", dispatched: "no" });
    expect(missing.attempts).toHaveLength(1);
  });

  test("get reads text, attributes and HTML", async () => {
    await goto("/form");
    expect(await data("get", { what: "text", selector: "h1" })).toBe("Your details");
    expect(await data("get", { what: "html", selector: "#pad" })).toBe("<b>Pad</b>");
    expect(await data("get", { what: "attrs", selector: "#pad" })).toMatchObject({
      id: "pad",
      "data-kind": "test",
    });
  });

  test("is holds for one element and fails for another", async () => {
    await goto("/form");
    await data("check", { selector: "#agree" });
    for (const [predicate, holds, fails, text] of [
      ["visible", "h1", "#ghost"],
      ["hidden", "#ghost", "h1"],
      ["exists", "#ghost", "#none"],
      ["absent", "#none", "#ghost"],
      ["editable", "#name", "#locked"],
      ["enabled", "#name", "#locked"],
      ["selected", "[value=s]", "[value=l]"],
      ["checked", "#agree", "#name"],
      ["focused", "#agree", "#name"],
      ["text", "h1", "#end", "Your details"],
      ["text", "#size", "#end", "Small"],
    ]) {
      expect(await data("is", { predicate, selector: holds, text }), predicate).toBe(true);
      const answer = await act("is", { predicate, selector: fails, text });
      expect(answer.error_code, predicate).toBe("assertion_failed");
    }
  });

  test.each([
    { text: "all  DONE" },
    { selector: "#done" },
    { selector: "#spinner", state: "absent" },
    { stable_ms: 500 },
  ])("wait %j", async (fields) => {
    const answer = await session.batch([
      { action: "goto", url: `${site.url}/settling` },
      { action: "wait", ...fields },
      { action: "get", what: "text", selector: "#ticks" },
    ]);
    expect(answer.results[2]?.data).toBe("5");
  });

  test("wait sees text in shadow trees and frames, and none that is hidden", async () => {
    await goto("/framed");
    await data("wait", { text: "Go" });
    await goto("/form");
    await data("wait", { text: "In the shade" });
    const hidden = await act("wait", { text: "Ghost", timeout_ms: 200 });
    expect(hidden.error_code).toBe("step_timeout");
    expect((await act("wait", { ms: 200, timeout_ms: 1 })).success).toBe(true);
  });

  test("evaluate takes an expression, statements or a function's body", async () => {
    expect(await evaluate("{ a: 1 }")).toEqual({ a: 1 });
    expect(await evaluate("() => 2")).toBe(2);
    expect(await evaluate("const a = 1; a + 2")).toBe(3);
    expect(await evaluate("const a = await 4; return a")).toBe(4);
    expect(await evaluate("undefined")).toBeNull();
    expect(await evaluate("[new Map([[1, new Set([2])]])]")).toEqual([[[1, [2]]]]);
    expect(await evaluate("const a = await 2; a + 1; // three")).toBe(3);
  });

  test("evaluate gives the data of the page's own objects", async () => {
    await goto("/form");
    const code =
      "[pad.dataset, new URLSearchParams('a=1'), pad.getBoundingClientRect(), new Date(0)]";
    expect(await evaluate(code)).toMatchObject([
      { kind: "test" },
      [["a", "1"]],
      { width: 100 },
      "1970-01-01T00:00:00.000Z",
    ]);
  });

  test("frames that never load, SVG and a strict policy do not hinder reading", async () => {
    await data("goto", { url: `${site.url}/awkward`, wait_until: "domcontentloaded" });
    expect(await snapshot()).toContain("Chart");
    expect(await data("get", { what: "text", selector: "#caption" })).toBe("Chart");
    expect(await evaluate("document.title")).toBe("Awkward");
  });

  test.each([
    ["evaluate", { code: "1 +* 2" }, "syntax_error", "no", /SyntaxError/],
    ["evaluate", { code: "throw new Error('no luck')" }, "exception", "yes", /no luck/],
    ["evaluate", { code: "({ n: 1n })" }, "result_not_serializable", "yes", /result\.n/],
    ["evaluate", { code: "({ f() {} })" }, "result_not_serializable", "yes", /result\.f is a func/],
    [
      "evaluate",
      { code: "document.forms" },
      "result_not_serializable",
      "yes",
      /\[0\] is a DOM node/,
    ],
    ["click", { selector: "a[" }, "selector_invalid", "no", /a\[/],
    ["click", { selector: ".twin" }, "target_ambiguous", "no", /2 elements.*id="second"/],
    ["click", { selector: "#none", timeout_ms: 500 }, "step_timeout", "unknown", /no element/],
    ["click", { selector: "#ghost", timeout_ms: 1000 }, "step_timeout", "unknown", /not visible/],
    ["fill", { selector: "h1", text: "hunter2" }, "action_failed", "yes", /not an <input>/],
  ])("%s %j fails with %s", async (action, fields, error_code, dispatched, words) => {
    await goto("/form");
    const answer = await act(action, fields);
    expect(answer).toMatchObject({ success: false, error_code, dispatched });
    expect(answer.error).toMatch(words);
    expect(JSON.stringify(answer)).not.toContain("hunter2");
  });

  test("screenshot and pdf write files, at a viewport that outlives its executor", async () => {
    const own = await openSession(stack);
    await own.data("viewport", { width: 500, height: 400 });
    await own.execute("process.exit()");
    const shot = await own.act("screenshot");
    expect(shot.files).toMatchObject([{ name: shot.data.file }]);
    const png = await own.getFile(shot.data.file);
    expect([png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual([500, 400]);
    expect(await own.data("pdf", { name: "page" })).toEqual({ file: "page.pdf" });
    expect((await own.getFile("page.pdf")).toString("latin1", 0, 5)).toBe("%PDF-");

    await own.execute("await page.setViewportSize({ width: 400, height: 300 })");
    for (const width of [900, 700]) {
      await own.data("viewport", { width, height: 600 });
      await own.data("screenshot");
      expect(await own.data("evaluate", { code: "innerWidth" })).toBe(width);
    }
    await own.delete();
  });
});

describe("snapshots and refs", () => {
  test("a snapshot shows no password, not even in the name of its cell", async () => {
    await goto("/form");
    await data("fill", { selector: "#pass", text: 'open "sesame"' });
    await evaluate("pass.removeAttribute('aria-label')");
    const whole = await snapshot();
    expect(whole).toMatch(/textbox "Full name" \[ref=e\d+\]: Ann/);
    expect(whole).not.toContain("sesame");
    const interactive = await snapshot({ interactive: true });
    expect(interactive).not.toMatch(/heading|sesame/);
    expect(refOf(interactive, 'button "Send"')).toBe(refOf(whole, 'button "Send"'));
  });

  test("a stale ref clicks nothing, and the new element gets a new one", async () => {
    await goto("/buttons#1");
    const old = refOf(await snapshot(), "button");
    await evaluate("swap()");
    const stale = { error_code: "ref_stale", dispatched: "no", attempts: [{ success: false }] };
    expect(await act("click", { ref: old, retries: 2 })).toMatchObject(stale);
    const fresh = refOf(await snapshot(), "button");
    expect(await act("click", { ref: old })).toMatchObject(stale);
    await data("click", { ref: `@${fresh}` });
    await site.seen("/hit/new1");
    expect([site.count("/hit/old1"), site.count("/hit/new1")]).toEqual([0, 1]);
  });

  test("a ref reaches into a frame, and not into the frame's next document", async () => {
    await goto("/framed");
    const ref = refOf(await snapshot(), "button");
    await data("click", { ref });
    await site.seen("/hit/old");
    await evaluate(`await new Promise((loaded) => {
      document.querySelector("iframe").onload = loaded;
      frames[0].location.reload();
    })`);
    await session.execute("await page.ariaSnapshot({ mode: 'ai' })");
    expect((await act("click", { ref })).error_code).toBe("ref_stale");
    expect(refOf(await snapshot(), "button")).not.toBe(ref);
  });

  test("no ref is given twice: in another tab, by another executor or after a sleep", async () => {
    const own = await openSession(stack, { start_url: `${site.url}/buttons#2` });
    expect((await own.act("click", { ref: "e1" })).error_code).toBe("no_snapshot");
    const refs = [];
    for (const change of [
      () => {},
      () => own.data("new_tab", { url: `${site.url}/buttons#2` }),
      () => own.execute("process.exit()"),
      () => own.sleep(),
    ]) {
      await change();
      const ref = refOf((await own.data("snapshot")).snapshot, "button");
      for (const old of refs) {
        expect((await own.act("click", { ref: old })).error_code).toBe("ref_stale");
      }
      refs.push(ref);
    }
    expect((await own.act("click", { ref: "e999999999" })).error_code).toBe("ref_unknown");
    expect(site.count("/hit/old2")).toBe(0);
    await own.delete();
  });
});

describe("retries and timeouts", () => {
  test("a button that is replaced between attempts is found afresh", async () => {
    await goto("/buttons#3");
    const answer = await session.batch([
      { action: "evaluate", code: "go.disabled = true; void setTimeout(swap, 2500)" },
      { action: "click", selector: "#go", timeout_ms: 700, retries: 10, retry_delay_ms: 700 },
    ]);
    const { attempts } = answer.results[1];
    expect(attempts[0]).toMatchObject({ success: false, error: expect.stringMatching(/700 ms/) });
    expect(attempts.at(-1).success).toBe(true);
    await site.seen("/hit/new3");
    expect(site.count("/hit/old3")).toBe(0);
  });

  test("every attempt is in the answer and the history, and no pause follows the last", async () => {
    const failing = { predicate: "exists", selector: "#none" };
    expect((await act("is", failing)).attempts).toHaveLength(1);
    const answer = await act("is", { ...failing, retries: 1, retry_delay_ms: 2000 });
    expect(answer.attempts).toMatchObject([{ success: false }, { success: false }]);
    expect(answer.duration_ms).toBeGreaterThanOrEqual(2000);
    expect(answer.duration_ms).toBeLessThan(4000);
    const [latest] = await session.history();
    expect(latest.attempts).toMatchObject(answer.attempts);
  });

  test("earlier attempts are reported when the call's time ends a later one", async () => {
    const code = "if (window.tried) for (;;); window.tried = true; throw new Error('first')";
    const answer = await act("evaluate", { code, retries: 1, retry_delay_ms: 0, timeout_sec: 2 });
    expect(answer.error_code).toBe("timeout");
    expect(answer.attempts.map(({ error }) => error)).toEqual(["Error: first", answer.error]);
  });

  test("a spinning page is freed at the step's timeout, and the next attempt runs", async () => {
    await goto("/one");
    const code = "if (!window.spun) { window.spun = true; for (;;); } return 'free'";
    const answer = await act("evaluate", { code, timeout_ms: 500, retries: 3, retry_delay_ms: 0 });
    expect(answer.data).toBe("free");
    expect(answer.attempts[0].error).toMatch(/within 500 ms/);
  });

  test("a step that ignores its timeout is killed with its executor", async () => {
    await goto("/one");
    await session.execute("page.pdf = () => new Promise(() => {}); globalThis.marked = true");
    const answer = await act("pdf", { timeout_ms: 100, retries: 2 });
    expect(answer).toMatchObject({ error_code: "step_timeout", dispatched: "unknown" });
    const after = await session.execute("return [globalThis.marked ?? false, await page.title()]");
    expect(after.result).toEqual([false, "one"]);
  });
});
