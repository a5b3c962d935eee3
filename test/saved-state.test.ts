import { findProgram } from "@onetake/process";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { inPage, putToSleep, succeed } from "./fixtures/saving.ts";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

let site, here, elsewhere, stack, api;
let isSiteStalled = false;

beforeAll(async () => {
  site = await startSite({
    "/form": '<form method="post" action="/order"><button>Buy</button></form>',
    "/moody": (_request, response) => isSiteStalled || response.end("<title>moody</title>"),
    "/logout": (_request, response) =>
      response.writeHead(302, { "clear-site-data": '"storage"', location: elsewhere }).end(),
    "/worker.js": (_request, response) => {
      response.setHeader("content-type", "text/javascript");
      response.end("onfetch = (event) => event.respondWith(fetch('/through-worker'))");
    },
  });
  // Another site, as the browser sees it.
  [here, elsewhere] = [site.url, `http://localhost:${site.port}`];
  stack = await startStack({ settings: { EGRESS_ALLOW: "127.0.0.0/8,localhost" } });
  api = stack.api;
});
afterAll(async () => {
  site.close();
  await stack.stop();
});

const result = async (...call) => (await succeed(api, ...call)).result;
const stateOf = async (session) => (await api.get(`/browsers/${session}/state`)).body;

/** The requests that reach the site while `work` runs. */
async function requestsDuring(work) {
  const before = site.requests.length;
  await work();
  return site.requests.slice(before).map(({ method, path }) => `${method} ${path}`);
}

describe("after sleep and wake", () => {
  let session, requestsToSave, requestsToWake;

  beforeAll(async () => {
    session = await api.session();
    await result(
      session,
      `await page.goto("${here}/");
      await context.addCookies([{ name: "hidden", value: "1", url: "${here}", httpOnly: true }]);
      ${inPage(`
        document.cookie = "chips=1; Secure; Partitioned; SameSite=None; Max-Age=9999";
        localStorage.setItem("key", "half \\ud83d");
        sessionStorage.step = "2";
        await open("empty", undefined, 7);
        const orders = await open("orders", (db) =>
          db.createObjectStore("s", { keyPath: "id", autoIncrement: true })
            .createIndex("by", ["a", "b"], { unique: true }));
        const transaction = orders.transaction("s", "readwrite");
        for (const a of [1, 2, 3]) transaction.objectStore("s").add({ a, b: 0 });
        transaction.objectStore("s").delete(3);
        await done(transaction);
        const rich = {
          bytes: new Uint8Array([9, 0, 255]).subarray(1), file: new File(["text"], "a.txt"),
          date: new Date(5), map: new Map([[1, new Set([2n])]]), nan: NaN, holes: [1, , 3],
        };
        await put("values", Object.assign(rich, { self: rich }), [new Date(1), "k"]);
        await navigator.serviceWorker.register("/worker.js");
        await navigator.serviceWorker.ready;
      `)}`,
    );
    requestsToSave = await requestsDuring(async () => {
      await result(
        session,
        `${inPage(`addEventListener("pagehide", () => { localStorage.bye = sessionStorage.bye = "said" })`)};
        await page.goto("${elsewhere}/last")`,
      );
      await putToSleep(api, session);
    });
    requestsToWake = await requestsDuring(() => result(session, "return 1"));
    await result(session, `await page.goto("${here}/")`);
  });

  test("the site has had no request but the reloaded tab's, despite its service worker", () => {
    expect(requestsToSave).toEqual(["GET /last"]);
    expect(requestsToWake).toEqual(["GET /last"]);
  });

  test("session cookies and partitioned ones are back", async () => {
    const cookies = await result(session, "return context.cookies()");
    expect(cookies.sort((a, b) => a.name.localeCompare(b.name))).toMatchObject([
      { name: "chips", partitionKey: "http://127.0.0.1", secure: true },
      { name: "hidden", httpOnly: true, expires: -1 },
    ]);
  });

  test("Web Storage is back, with what the page wrote as it was left", async () => {
    const read = inPage(
      "return [localStorage.length, localStorage.getItem('key'), localStorage.bye, { ...sessionStorage }]",
    );
    expect(await result(session, `return ${read}`)).toEqual([
      2,
      "half \ud83d",
      "said",
      { step: "2", bye: "said" },
    ]);
  });

  test("an empty database, an index and a key generator are back", async () => {
    const read = inPage(`
      const store = (await open("orders")).transaction("s", "readwrite").objectStore("s");
      const found = await done(store.index("by").get([2, 0]));
      return [found, await done(store.add({})), (await open("empty")).version]`);
    expect(await result(session, `return ${read}`)).toEqual([{ id: 2, a: 2, b: 0 }, 4, 7]);
  });

  test("values that JSON lacks are back", async () => {
    const read = inPage(`
      const it = await get("values", [new Date(1), "k"]);
      return [[...it.bytes], it.file.name, await it.file.text(), it.date.getTime(),
        it.map.get(1).has(2n), Number.isNaN(it.nan), 1 in it.holes, it.self === it]`);
    const expected = [[0, 255], "a.txt", "text", 5, true, true, false, true];
    expect(await result(session, `return ${read}`)).toEqual(expected);
  });
});

test("tabs come back in order, with their owners and their own sessionStorage, and no form is posted again", async () => {
  const session = await api.session();
  const mark = (text) => inPage(`sessionStorage.mark = "${text}"`);
  await result(
    session,
    `await page.goto("${here}/form"); ${mark("first")};
    await page.click("button"); await page.waitForURL("**/order")`,
  );
  await result(session, `await page.goto("${here}/owned"); ${mark("second")}`, { executor: "a" });
  await api.call(`/browsers/${session}/actions`, { action: "new_tab", url: `${here}/third` });

  // Twice, since what is saved of a restored tab must be as good as the first time.
  for (let wake = 0; wake < 2; wake++) {
    await putToSleep(api, session);
    const requests = await requestsDuring(async () => {
      expect(await result(session, "return page.url()")).toBe(`${here}/third`);
    });
    expect(requests.sort()).toEqual(["GET /owned", "GET /third"]);
  }
  const look = `return [page.url(), ${inPage("return sessionStorage.mark")}]`;
  expect(await result(session, look, { executor: "a" })).toEqual([`${here}/owned`, "second"]);
  await api.call(`/browsers/${session}/actions`, { action: "switch_tab", index: 0 });
  expect(await result(session, look)).toEqual([`${here}/order`, "first"]);
  expect(await result(session, "return page.textContent('body')")).toContain("not sent again");
  expect(site.count("/order")).toBe(1);
});

test("a site that does not answer costs a wake neither its tab nor its storage", async () => {
  const session = await api.session();
  await result(
    session,
    `await page.goto("${here}/moody"); ${inPage("localStorage.a = sessionStorage.a = 'kept'")}`,
  );
  await putToSleep(api, session);
  isSiteStalled = true;
  expect(await result(session, "return page.url()")).toBe(`${here}/moody`);
  await putToSleep(api, session);
  isSiteStalled = false;
  const read = inPage("return [document.title, localStorage.a, sessionStorage.a]");
  expect(await result(session, `return ${read}`)).toEqual(["moody", "kept", "kept"]);
});

test("a tab that shows one of the session's files comes back with it", async () => {
  const session = await api.session();
  await result(
    session,
    `(await import("node:fs")).writeFileSync("report.html", "<title>report</title>");
    await page.goto("file:///workspace/report.html")`,
  );
  await putToSleep(api, session);
  const woken = await succeed(api, session, "return page.title()");
  expect(woken).toMatchObject({ result: "report", restored: true, durability: "none" });
});

test("a logout that only passes through its origin is saved", async () => {
  const session = await api.session();
  await result(
    session,
    `await page.goto("${here}/"); ${inPage("localStorage.token = sessionStorage.token = 'secret'")};
    await page.goto("${elsewhere}/")`,
  );
  // A new browser, in which nothing is in doubt about the origin that was left.
  await putToSleep(api, session);
  expect((await stateOf(session)).origins).toHaveLength(1);
  const logout = await succeed(api, session, `await page.goto("${here}/logout")`);
  expect(logout.durability).toBe("saved");
  expect((await stateOf(session)).origins).toEqual([]);
  await putToSleep(api, session);
  const read = inPage("return localStorage.length + sessionStorage.length");
  expect(await result(session, `await page.goto("${here}/"); return ${read}`)).toBe(0);
});

test("cookies keep their order, and the network log shows nothing of a wake's own frames", async () => {
  const session = await api.session();
  const set = `for (const name of "zmakb") document.cookie = name + "=1"; localStorage.a = 1`;
  await result(session, `await page.goto("${here}/"); ${inPage(set)}`);
  await result(session, inPage(`document.cookie = "m=2"`));
  await putToSleep(api, session);
  const woken = await succeed(api, session, `return ${inPage("return document.cookie")}`);
  expect(woken).toMatchObject({ result: "z=1; a=1; k=1; b=1; m=2", durability: "none" });
  expect((await stateOf(session)).cookies.map(({ name }) => name).join("")).toBe("zakbm");
  const { data } = await api.call(`/browsers/${session}/actions`, { action: "network" });
  expect(data.requests.map(({ url }) => url)).toEqual([`${here}/`]);
});

test("a throwaway call runs no code if its start_url cannot be loaded", async () => {
  const browser = { start_url: `https://127.0.0.1:${site.port}/` };
  const answer = await api.call("/execute", { code: "return page.url()", browser });
  expect(answer).toMatchObject({ success: false, dispatched: "no" });
  expect(answer.error).toMatch(/start_url could not be loaded: net::ERR_/);
});

test("nothing is left for a session that takes a deleted one's name, or for the next throwaway call", async () => {
  const leave = `await page.goto("${here}/");
    ${inPage("document.cookie = 'a=1'; localStorage.a = sessionStorage.a = 1; await put('a', 1, 1)")};
    (await import("node:fs")).writeFileSync("left.txt", "x")`;
  const look = `await page.goto("${here}/");
    return [(await import("node:fs")).readdirSync("."), ...${inPage(
      "return [document.cookie, localStorage.length, sessionStorage.length, await indexedDB.databases()]",
    )}]`;
  const nothing = [[], "", 0, 0, []];

  const name = await api.session();
  expect((await succeed(api, name, leave)).durability).toBe("saved");
  await api.delete(`/browsers/${name}`);
  await api.session({ name });
  expect(await stateOf(name)).toEqual({ cookies: [], origins: [] });
  expect(await result(name, look)).toEqual(nothing);

  expect((await api.call("/execute", { code: leave })).success).toBe(true);
  expect((await api.call("/execute", { code: look })).result).toEqual(nothing);
});

describe("Playwright's storageState", () => {
  const READ = `
    const it = await get("auth", "token");
    return [document.cookie, localStorage.theme, [...it.bytes], it.at.getTime(), it.map.get("k")]`;
  const HELD = ["who=ada", "dark", [1, 2], 5, null];
  let browser, written;

  async function inPlaywright(storageState, body) {
    const context = await browser.newContext({ storageState });
    const page = await context.newPage();
    await page.goto(here);
    const run = new Function("page", `return (async () => ${inPage(body)})()`);
    return { found: await run(page), state: await context.storageState({ indexedDB: true }) };
  }

  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findProgram("chromium") });
    const write = `document.cookie = "who=ada"; localStorage.theme = "dark";
      await put("auth", { bytes: new Uint8Array([1, 2]), at: new Date(5), map: new Map([["k", null]]) }, "token")`;
    written = (await inPlaywright(undefined, write)).state;
  });
  afterAll(() => browser.close());

  test("goes into a session, and what comes out loads in plain Playwright", async () => {
    const session = await api.session({ storage_state: written, start_url: here });
    expect(await stateOf(session)).toEqual(written);
    const first = await succeed(api, session, `return ${inPage(READ)}`);
    expect(first).toMatchObject({ result: HELD, durability: "none" });

    await result(session, inPage("await put('auth', new Set([new Date(7)]), 'more')"));
    const state = await stateOf(session);
    expect((await inPlaywright(state, READ)).found).toEqual(HELD);
    const more = await inPlaywright(state, "return +[...(await get('auth', 'more'))][0]");
    expect(more.found).toBe(7);
  });

  test("goes into a throwaway call, also as earlier releases wrote it", async () => {
    const storage_state = structuredClone(written);
    const valueEncoded = {
      o: [{ k: "list", v: { a: [{ d: new Date(9) }, { ref: 1 }], id: 2 } }],
      id: 1,
    };
    storage_state.origins[0].indexedDB[0].stores[0].records.push({ key: "old", valueEncoded });
    const old = "const it = await get('auth', 'old'); return [+it.list[0], it.list[1] === it]";
    const answer = await api.call("/execute", {
      code: `return [${inPage(READ)}, ${inPage(old)}]`,
      browser: { storage_state, start_url: here },
    });
    expect(answer.result).toEqual([HELD, [9, true]]);
  });

  test("is refused with its cause where it could not be used", async () => {
    const [cookie] = written.cookies;
    const inMilliseconds = { cookies: [{ ...cookie, expires: Date.now() }] };
    const refused = await api.post("/browsers", { storage_state: inMilliseconds });
    expect(refused.status).toBe(400);
    expect(refused.text).toContain("seconds since 1970");

    const cookies = [
      cookie,
      { ...cookie, name: "a;b" },
      { ...cookie, name: "insecure", sameSite: "None" },
      { ...cookie, name: "expired", expires: 1 },
    ];
    const storage_state = { cookies };
    const throwaway = await api.call("/execute", { code: "return 1", browser: { storage_state } });
    expect(throwaway).toMatchObject({ success: false, dispatched: "no" });
    expect(throwaway.error).toContain('"a;b"');
    const first = await succeed(
      api,
      await api.session({ storage_state }),
      "return context.cookies()",
    );
    expect(first).toMatchObject({ result: [{ name: "who" }], durability: "unsaved" });
    for (const name of ["a;b", "insecure"]) expect(first.warning).toContain(`"${name}"`);
    expect(first.warning).not.toContain("expired");
  });
});
