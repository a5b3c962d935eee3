import { createHash } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

const IDENTITY = `() => [navigator.userAgent, navigator.language, (1.5).toLocaleString(),
  Intl.DateTimeFormat().resolvedOptions().timeZone]`;

let stack, site, session;
const run = (code, fields) => stack.api.run(session, code, fields);
async function resultOf(code, fields, on = session) {
  const answer = await stack.api.run(on, code, fields);
  expect(answer.error).toBeUndefined();
  return answer.result;
}

beforeAll(async () => {
  [stack, site] = await Promise.all([
    startStack(),
    startSite({
      "/flaky": (_, response) => response.end(site.count("/flaky") > 2 ? "ready" : "not yet"),
      "/hangs-once": (_, response) => site.count("/hangs-once") > 1 && response.end(),
      "/framed": (_, response) =>
        response.end(`<iframe src="http://localhost:${site.port}/inner"></iframe>`),
    }),
  ]);
  site.server.on("upgrade", ({ headers }, socket) => {
    const accept = createHash("sha1")
      .update(`${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`)
      .digest("base64");
    socket.on("error", () => {});
    socket.write(
      `HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`,
    );
    socket.end("\x81\x02hi", "latin1");
  });
  session = await stack.api.session();
});
afterAll(async () => {
  await stack?.stop();
  site?.close();
});

describe("code", () => {
  test("that is sent again starts afresh, with its new args and its own positions", async () => {
    const code = "let n: number = 0; n += args; if (n > 2) throw new Error('at ' + n); return n";
    expect([await resultOf(code, { args: 1 }), await resultOf(code, { args: 2 })]).toEqual([1, 2]);
    const { stderr } = await run(code, { args: 3 });
    expect(stderr).toContain(`code.ts:1:${code.indexOf("new Error") + 1}`);
  });

  test("can trace its operations", async () => {
    const tracer = await stack.api.session();
    await resultOf("await page.title()", {}, tracer);
    const trace = await resultOf(
      `await context.tracing.start({ name: "t" });
       await page.title();
       await context.tracing.stop({ path: "trace.zip" });
       const zip = (await import("node:fs")).readFileSync("trace.zip");
       const start = zip.indexOf("trace.trace") + "trace.trace".length;
       return (await import("node:zlib")).inflateRawSync(zip.subarray(start)).toString()`,
      {},
      tracer,
    );
    const events = trace.trim().split("\n").map(JSON.parse);
    const { callId } = events.find(({ type, method }) => type === "before" && method === "title");
    expect(events).toContainEqual(expect.objectContaining({ type: "after", callId }));
  });

  test("has page, context, browser and args, and its output comes back", async () => {
    const answer = await run(
      `await page.goto(args.url);
       console.log("%d pages", context.pages().length);
       console.error("careful");
       process.stdout.write("raw");
       return [await page.title(), browser.contexts()[0] === context];`,
      { args: { url: `${site.url}/first` } },
    );
    expect(answer).toMatchObject({
      success: true,
      result: ["first", true],
      stdout: "1 pages\nraw",
      stderr: "careful\n",
      attempts: [{ success: true }],
      tab: { target_id: expect.any(String), created: false },
    });
  });

  test("that returns nothing gives null, and may declare the given names", async () => {
    expect(await run("const args = 1, browser = 2; let context;")).toMatchObject({
      success: true,
      result: null,
    });
  });

  test("may be TypeScript, also inside the page", async () => {
    const code = `enum Size { Small = 1, Large }
      interface Box { size: Size }
      const box: Box = { size: Size.Large };
      return [box.size, await page.evaluate((n: number) => n! * 2, 4)];`;
    expect(await resultOf(code)).toEqual([2, 8]);
    expect(await resultOf("return page.evaluate<number>('6 * 7')")).toBe(42);
  });

  test("fails at the caller's own line and column", async () => {
    const typed = await run(
      `const a: number = 1;\nconst none: Array<string> = []; await page.click("#no", { timeout: 1 });`,
    );
    expect(typed).toMatchObject({ error_code: "exception", dispatched: "yes" });
    expect(typed.stderr).toMatch(/Timeout 1ms exceeded[\s\S]*\n {4}at code\.ts:2:44\n$/);

    const broken = await run(`await fetch("${site.url}/unreached");\nlet b = ;`);
    expect(broken).toMatchObject({ error_code: "syntax_error", dispatched: "no" });
    expect(broken.error).toContain("line 2, column 9");
    expect(site.count("/unreached")).toBe(0);
  });

  test("that meets a syntax error as it runs has been dispatched, as has a step's", async () => {
    const ran = { error_code: "exception", dispatched: "yes" };
    const code = `eval("let a; let a")`;
    await stack.api.put(`/browsers/${session}/files/twice.mjs`, "let a; let a");
    expect(await run(code)).toMatchObject(ran);
    expect(await run(`await import("./twice.mjs")`)).toMatchObject(ran);
    const step = { action: "evaluate", code };
    expect(await stack.api.call(`/browsers/${session}/actions`, step)).toMatchObject(ran);
  });

  test("imports Node's modules, and the current version of its own files", async () => {
    for (const version of [1, 2]) {
      await stack.api.put(`/browsers/${session}/files/lib.mjs`, `export default ${version}`);
      const code = `return [(await import("node:path")).sep, (await import("./lib.mjs")).default]`;
      expect(await resultOf(code)).toEqual(["/", version]);
    }
  });

  test.each([
    ["by its absolute path", "path.mjs", "export default", `process.cwd() + "/path.mjs"`],
    ["by its URL", "url.mjs", "export default", `"file://" + process.cwd() + "/url.mjs"`],
    ["that is CommonJS", "lib.cjs", "module.exports =", `"./lib.cjs"`],
    ["that is JSON", "lib.json", "", `"./lib.json", { with: { type: "json" } }`],
  ])("imports the current version of a file %s", async (_, name, exporting, specifier) => {
    const code = `const [one, two] = [await import(${specifier}), await import(${specifier})];
      return [one.default, one === two]`;
    for (const version of [1, 2]) {
      await stack.api.put(`/browsers/${session}/files/${name}`, `${exporting} ${version}`);
      expect(await resultOf(code)).toEqual([version, true]);
    }
  });

  test("imports what its own files import afresh once its executor is restarted", async () => {
    const put = (name, text) => stack.api.put(`/browsers/${session}/files/${name}`, text);
    const code = `return (await import("./outer.mjs")).default`;
    await put("outer.mjs", `export { default } from "./inner.mjs"`);
    await put("inner.mjs", "export default 1");
    expect(await resultOf(code)).toBe(1);
    await put("inner.mjs", "export default 2");
    expect(await resultOf(code)).toBe(1);
    await stack.api.delete(`/browsers/${session}/playwright/executors/default?close_tab=false`);
    expect(await resultOf(code)).toBe(2);
  });

  test("that is a whole script is waited for, and a missing await is pointed out", async () => {
    const script = `async function main() { await page.goto(args); await page.goto(args + "/last") }
      main().catch(console.error)`;
    expect(await run(script, { args: site.url })).toMatchObject({ success: true, stderr: "" });
    expect(site.count("/last")).toBe(1);
    expect((await run(`page.click("#no")`)).stderr).toContain("Is an await missing?");
  });

  test("that ends with a then is waited for, also with no function in it", async () => {
    const answer = await run(`page.evaluate("6 * 7").then(console.log)`);
    expect(answer).toMatchObject({ success: true, stdout: "42\n", stderr: "" });
  });

  test("can expose the same function in each call", async () => {
    const code = `await page.exposeFunction("f", () => args); await context.exposeFunction("g", () => 1);
      return page.evaluate("Promise.all([f(), g()])")`;
    for (const args of [1, 2]) expect(await resultOf(code, { args })).toEqual([args, 1]);
  });

  test("imports playwright, and records a video", async () => {
    const code = `const { devices } = await import("playwright");
      const filmed = await browser.newContext({ ...devices["Pixel 5"], recordVideo: { dir: process.env.TMPDIR } });
      const tab = await filmed.newPage();
      await tab.goto(args);
      await filmed.close();
      return (await import("node:fs")).statSync(await tab.video().path()).size`;
    expect(await resultOf(code, { args: site.url })).toBeGreaterThan(0);
  });

  test("reaches a site by every client", async () => {
    const code = `
      const http = await import("node:http");
      await page.route("**/routed", async (route) => route.fulfill({ response: await route.fetch() }));
      return [
        (await page.goto(args + "/routed")).status(),
        (await page.request.get(args + "/request")).status(),
        (await fetch(args + "/fetch")).status,
        await new Promise((resolve) => http.get(args + "/http", (it) => resolve(it.resume().statusCode))),
        await new Promise((resolve) => {
          new WebSocket(args.replace("http", "ws")).onmessage = ({ data }) => resolve(data);
        }),
      ];`;
    expect(await resultOf(code, { args: site.url })).toEqual([200, 200, 200, 200, "hi"]);
  });
});

test("an executor lets go of all but its latest handles and responses", async () => {
  await run(`globalThis.kept = [await page.goto("${site.url}/"), await page.evaluateHandle("[]")];
    page.on("response", () => {});
    await page.evaluate(() => Promise.all(Array.from({ length: 150 }, (_, n) => fetch("/?" + n))));
    kept.push(...(await (await page.evaluateHandle("Array(101).fill([])")).getProperties()).values());`);
  const code = `const uses = [kept[0].body(), kept[1].jsonValue(), kept.at(-1).jsonValue()];
    return (await Promise.allSettled(uses)).map((it) => it.reason?.message ?? it.value)`;
  const collected = expect.stringContaining("collected");
  expect(await resultOf(code)).toEqual([collected, collected, []]);
});

describe("retries", () => {
  const code = `const text = await (await fetch(args.urls.pop())).text();
    if (text !== "ready") throw new Error(text);
    return text;`;

  test("run the code again with fresh args, and list each attempt", async () => {
    const args = { urls: [`${site.url}/flaky`] };
    const answer = await run(code, { args, retries: 5, retry_delay_ms: 1 });
    expect(answer).toMatchObject({ success: true, result: "ready" });
    expect(answer.attempts.map(({ error }) => error)).toEqual(["not yet", "not yet", undefined]);
    expect(site.count("/flaky")).toBe(3);
  });

  test("load again a page that did not answer", async () => {
    const code = `await page.goto("${site.url}/hangs-once", { timeout: 1000 })`;
    expect((await run(code, { retries: 1, retry_delay_ms: 1 })).error).toBeUndefined();
    expect(site.count("/hangs-once")).toBe(2);
  });

  test("do not repeat code whose only fault was its result", async () => {
    const answer = await run(`await fetch("${site.url}/once"); return 1n`, { retries: 3 });
    expect(answer.error_code).toBe("result_not_serializable");
    expect(site.count("/once")).toBe(1);
  });

  test("end with the call's timeout, which keeps the attempts so far", async () => {
    const fields = { retries: 3, retry_delay_ms: 60_000, timeout_sec: 1 };
    expect(await run(`throw new Error("again")`, fields)).toMatchObject({
      error_code: "timeout",
      attempts: [{ success: false, error: "again" }],
    });
  });
});

describe("tabs", () => {
  test("the default executor follows the active one, and keeps their order past a kill", async () => {
    await run(`await page.goto("${site.url}/one");
      for (const name of ["two", "three"]) await (await context.newPage()).goto("${site.url}/" + name);`);
    expect(await resultOf("return page.title()")).toBe("three");
    await run(`await context.pages()[1].bringToFront(); process.exit()`);
    const titles = "return Promise.all([page, ...context.pages()].map((it) => it.title()))";
    expect(await resultOf(titles)).toEqual(["two", "one", "two", "three"]);
    await run("for (const other of context.pages()) if (other !== page) await other.close()");
  });

  test("a named executor has its own, and runs beside the default", async () => {
    const named = run(`await page.goto("${site.url}/gate/named"); return page.title()`, {
      executor: "side",
    });
    await site.seen("/gate/named");
    const own = await run("return page.title()");
    site.open("named");
    expect(own.result).toBe("two");
    expect(await named).toMatchObject({ result: "gate/named", tab: { created: true } });
    expect((await run("1", { executor: "side" })).tab).toEqual({
      target_id: (await named).tab.target_id,
      created: false,
    });
  });

  test("a new executor leaves another's emulated media alone", async () => {
    await run(`await page.emulateMedia({ media: "print" })`);
    await run("1", { executor: "newcomer" });
    expect(await resultOf(`return page.evaluate(() => matchMedia("print").matches)`)).toBe(true);
    await stack.api.delete(`/browsers/${session}/playwright/executors/newcomer?close_tab=true`);
  });

  test("a dialog goes to the executor that caused it", async () => {
    const code = `page.once("dialog", (it) => setTimeout(() => it.accept("mine"), 100));
      return page.evaluate(() => prompt())`;
    expect(await resultOf(code, { executor: "side" })).toBe("mine");
  });

  test("an executor in a loop does not keep another from opening one", async () => {
    const stuck = await stack.api.execute(
      session,
      `await fetch("${site.url}/stuck"); for (;;);`,
      { executor: "side" },
      { async: true },
    );
    await site.seen("/stuck");
    const code = `const tab = await context.newPage(); await tab.goto("${site.url}/new"); await tab.close()`;
    expect((await run(code, { timeout_sec: 30 })).success).toBe(true);
    expect((await stack.api.get(`/calls/${stuck.body.call_id}`)).body.state).toBe("running");
    await stack.api.post(`/calls/${stuck.body.call_id}/cancel`);
  });

  test("none of the supervisor's helper tabs is ever seen", async () => {
    const code = `let opened = 0;
      context.on("page", () => opened++);
      for (const host of ["localhost", "127.0.0.1"]) {
        await page.goto("http://" + host + ":${site.port}/");
        await page.evaluate(() => addEventListener("pagehide", () => { localStorage.left = 1 }));
      }
      // Long enough for a background save, which reads the origin that was left.
      await page.waitForTimeout(2000);
      return opened;`;
    expect(await resultOf(code)).toBe(0);
  });
});

test("a browser's options hold in popups, frames and workers, and after a kill", async () => {
  const styled = await stack.api.session({
    viewport: { width: 400, height: 300 },
    locale: "de-DE",
    timezone: "Asia/Tokyo",
    user_agent: "Styled/1",
    start_url: `${site.url}/framed`,
  });
  const identity = ["Styled/1", "de-DE", "1,5", "Asia/Tokyo"];
  const sizes = `const shot = await page.screenshot();
    return [page.viewportSize(), await page.evaluate("[innerWidth, innerHeight]"), shot.readUInt32BE(16)]`;
  const inStyled = (code) => resultOf(code, {}, styled);

  const seen = await inStyled(`
    await page.waitForLoadState();
    await page.request.get("${site.url}/styled-request");
    const [worker, popup] = await Promise.all([
      page.waitForEvent("worker"),
      page.waitForEvent("popup"),
      page.evaluate(() => { new Worker(URL.createObjectURL(new Blob([""]))); open("/popup"); }),
    ]);
    await popup.waitForLoadState();
    return Promise.all([page, page.frames()[1], worker, popup].map((it) => it.evaluate(${IDENTITY})));`);
  expect(seen).toEqual([identity, identity, identity, identity]);
  for (const path of ["/framed", "/popup", "/styled-request"])
    expect(site.requests.find((it) => it.path === path).headers["user-agent"]).toBe("Styled/1");
  expect(await inStyled(sizes)).toEqual([{ width: 400, height: 300 }, [400, 300], 400]);

  await stack.api.run(
    styled,
    `await context.pages()[0].close();
     await page.setViewportSize({ width: 500, height: 200 });
     process.exit()`,
  );
  await expect.poll(() => inStyled(`return page.evaluate(${IDENTITY})`)).toEqual(identity);
  expect(await inStyled(sizes)).toEqual([{ width: 500, height: 200 }, [500, 200], 500]);
});
