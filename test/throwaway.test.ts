import { afterAll, beforeAll, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

/** The same for two calls only if one process ran both. */
const PROCESS = "performance.timeOrigin";

let stack, site;
const run = (code, fields) => stack.api.call("/execute", { code, ...fields });
async function resultOf(code, fields) {
  const answer = await run(code, fields);
  expect(answer.error).toBeUndefined();
  return answer.result;
}

beforeAll(async () => {
  // With one slot, each call gets the sandbox of the one before it, unless that was discarded.
  [stack, site] = await Promise.all([startStack({ settings: { SLOTS: 1 } }), startSite()]);
});
afterAll(async () => {
  await stack?.stop();
  site?.close();
});

test("a process that is used again has no cookie, storage, tab, context or file", async () => {
  const first = await run(`
    await page.goto("${site.url}/");
    await page.evaluate(() => { document.cookie = "a=1"; localStorage.a = sessionStorage.a = 1 });
    await context.addInitScript("window.planted = 1");
    await context.newPage();
    await browser.newPage();
    const [fs, os] = [await import("node:fs"), await import("node:os")];
    for (const path of ["note", os.tmpdir() + "/note", os.tmpdir() + "/../note"]) fs.writeFileSync(path, "x");
    await (await fetch("${site.url}/")).text();
    return ${PROCESS}`);
  expect(first.files).toMatchObject([{ name: "note", size: 1 }]);
  expect(first).not.toHaveProperty("session_id");

  const seen = await resultOf(`
    await page.goto("${site.url}/");
    const [fs, os] = [await import("node:fs"), await import("node:os")];
    return {
      process: ${PROCESS},
      page: await page.evaluate("[document.cookie, localStorage.length, sessionStorage.length, typeof planted]"),
      tabs: browser.contexts().map((it) => it.pages().length),
      files: [".", os.tmpdir(), os.tmpdir() + "/.."].filter((it) => fs.existsSync(it + "/note")),
    }`);
  expect(seen).toEqual({
    process: first.result,
    page: ["", 0, 0, "undefined"],
    tabs: [1],
    files: [],
  });
});

test.each([
  ["globalThis.left = 1", "globalThis.left"],
  ["Array.prototype.left = 1", "[].left"],
  ["Object.getPrototypeOf(page).left = 1", "page.left"],
  ["process.env.LEFT = 1", "process.env.LEFT"],
  [`(await import("node:path")).default.left = 1`, `(await import("node:path")).default.left`],
])("%s is gone for the next call", async (mark, look) => {
  expect(await resultOf(`${mark}; return Number(${look})`)).toBe(1);
  expect(await resultOf(`return typeof ${look}`)).toBe("undefined");
});

test("a process that a call starts does not meet the next call", async () => {
  await resultOf(`(await import("node:child_process"))
    .spawn("sh", ["-c", "for i in 1 2 3 4 5 6 7 8 9; do sleep 0.3; touch haunted; done"], { detached: true })`);
  const look = `await page.waitForTimeout(700); return (await import("node:fs")).readdirSync(".")`;
  expect(await resultOf(look)).toEqual([]);
});

test("browser options hold for their call alone", async () => {
  const look = `if (page.url() === "about:blank") await page.goto("${site.url}/plain");
    return [page.viewportSize().width, ...await page.evaluate(() => [innerWidth, document.title,
      navigator.userAgent.slice(0, 7), Intl.NumberFormat().format(1.5), new Date(0).getHours(),
      document.cookie, localStorage.key(0)])]`;
  const plain = await resultOf(look);
  const browser = {
    viewport: { width: 333, height: 222 },
    start_url: `${site.url}/start`,
    user_agent: "Once/1",
    locale: "de-DE",
    timezone: "asia/tokyo",
    storage_state: {
      cookies: [{ name: "in", value: "1", domain: "127.0.0.1", path: "/" }],
      origins: [{ origin: site.url, localStorage: [{ name: "token", value: "t" }] }],
    },
  };
  const styled = [333, 333, "start", "Once/1", "1,5", 9, "in=1", "token"];
  expect(await resultOf(look, { browser })).toEqual(styled);
  expect(await resultOf(look)).toEqual(plain);
  expect(plain.slice(0, 4)).toEqual([1280, 1280, "plain", "Mozilla"]);
});

test.each([
  ["for (;;);", "timeout"],
  [`await page.goto("chrome://crash")`, "exception"],
  ["await context.close()", undefined],
  ["await browser.close()", undefined],
])("the call after %s has a working page", async (code, errorCode) => {
  const timeout_sec = errorCode === "timeout" ? 1 : 30;
  expect((await run(code, { timeout_sec })).error_code).toBe(errorCode);
  expect(await resultOf(`await page.goto("${site.url}/next"); return page.title()`)).toBe("next");
});
