import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { attachment, inPage, stateKeyOf, succeed } from "./fixtures/saving.ts";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

const KILL_ROUNDS = Number(process.env.KILL_ROUNDS ?? 2);
const MAX_STATE_BYTES = 6_000_000;

let site;
/** Each login gives a new token and a new receipt, and the site knows only the latest. */
let token, receipt;

beforeAll(async () => {
  site = await startSite({
    "/": '<form method="post" action="/login"><button>Log in</button></form>',
    "/login": (_request, response) => {
      [token, receipt] = [randomBytes(8).toString("hex"), randomBytes(100_000)];
      response
        .writeHead(303, { location: "/account", "set-cookie": `sid=${token}; HttpOnly` })
        .end();
    },
    "/account": ({ headers }, response) => {
      const title = headers.cookie === `sid=${token}` ? "logged in" : "logged out";
      response.end(`<title>${title}</title><a href="/receipt" download>Receipt</a>`);
    },
    "/receipt": (request, response) => attachment(`${token}.bin`, receipt)(request, response),
  });
});
afterAll(() => site.close());

describe("a call's durability", () => {
  let stack, api, redis, session, stateKey;

  beforeAll(async () => {
    stack = await startStack({ settings: { MAX_STATE_BYTES } });
    [api, redis] = [stack.api, stack.redis.client];
    session = await api.session({ start_url: `${site.url}/blank` });
    stateKey = await stateKeyOf(api, session);
  });
  beforeEach(() => run("localStorage.clear()"));
  afterAll(() => stack.stop());

  const run = (body) => succeed(api, session, `return ${inPage(body)}`);
  const durabilityOf = async (body) => (await run(body)).durability;
  const savedText = async () => (await api.get(`/browsers/${session}/state`)).text;

  /** The size of the parts that `work` rewrote in Redis. */
  async function bytesWrittenBy(work) {
    const before = await redis.hgetall(stateKey);
    await work();
    const after = Object.entries(await redis.hgetall(stateKey));
    return after.reduce((sum, [name, part]) => sum + (before[name] === part ? 0 : part.length), 0);
  }

  test("is saved only once the last of its writes is in Redis", async () => {
    const writes = [
      (value) =>
        `for (let i = 0; i < 30; i++) localStorage[i] = Math.random(); localStorage.a = "${value}"`,
      (value) => `sessionStorage.a = "${value}"`,
      (value) => `document.cookie = "a=${value}"`,
      (value) => `await put("a", "${value}", 1)`,
    ];
    for (let call = 0; call < 60; call++) {
      const value = `value-${call}-`;
      expect(await durabilityOf(writes[call % writes.length](value))).toBe("saved");
      expect((await redis.hvals(stateKey)).join()).toContain(value);
    }
  });

  test("is none for a read, a reload, and a change that it undid", async () => {
    await run("localStorage.a = 1; await put('a', 1, 1)");
    expect(await durabilityOf("return [localStorage.a, await get('a', 1)]")).toBe("none");
    expect(await durabilityOf("localStorage.a = 2; localStorage.a = 1")).toBe("none");
    expect((await succeed(api, session, "await page.reload()")).durability).toBe("none");
  });

  test("is queued while Redis refuses the write, which marks no later read", async () => {
    await redis.multi().rename(stateKey, "aside").set(stateKey, "not a hash").exec();
    const queued = await run("localStorage.order = 'placed'");
    expect(queued).toMatchObject({ success: true, durability: "queued" });
    expect(queued.warning).toMatch(/do not repeat.*Stop making changes.*storage checked/);

    const read = await run("return localStorage.order");
    expect(read).toMatchObject({ result: "placed", durability: "none" });
    expect(read.warning).toBeUndefined();
    expect((await redis.hvals("aside")).join()).not.toContain("placed");

    await redis.rename("aside", stateKey);
    await expect.poll(savedText).toContain("placed");
  });

  test("is unsaved for what cannot be exported, and the rest is kept", async () => {
    const answer = await run(`
      const key = await crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, false, ["encrypt"]);
      await put("vault", { key }, "secret")`);
    expect(answer.durability).toBe("unsaved");
    expect(answer.warning).toContain(`CryptoKey in the IndexedDB database "vault" at ${site.url}`);
    expect(await durabilityOf("return (await get('vault', 'secret')).key.type")).toBe("none");
    expect(await durabilityOf("await put('vault', 'neighbour', 'plain')")).toBe("saved");
    expect(await savedText()).toContain("neighbour");
    expect(await savedText()).not.toContain("secret");
  });

  test("is unsaved over the limit, which costs no cookie, and saves the rest once it fits", async () => {
    expect(await durabilityOf("localStorage.filler = 'x'.repeat(4e6)")).toBe("saved");
    const answer = await run(
      "await put('bulk', 'y'.repeat(3e6), 1); document.cookie = 'login=kept'",
    );
    expect(answer.durability).toBe("unsaved");
    expect(answer.warning).toMatch(/"bulk".*ONETAKE_MAX_STATE_BYTES/);
    expect(await savedText()).toContain("kept");
    expect(await durabilityOf("return 1")).toBe("none");

    expect(await durabilityOf("localStorage.clear()")).toBe("saved");
    expect((await savedText()).includes("yyyy")).toBe(true);
    expect(await durabilityOf("await done(indexedDB.deleteDatabase('bulk'))")).toBe("saved");
    expect(await savedText()).not.toContain("bulk");
  });

  test("is unsaved for all of a database while one of its stores is over the limit", async () => {
    const write = (records) =>
      run(`
        const db = await open("mail", (made) => ["messages", "meta"].map((s) => made.createObjectStore(s)));
        const transaction = db.transaction(["messages", "meta"], "readwrite");
        for (const [store, value] of Object.entries(${records})) transaction.objectStore(store).put(value, 1);
        await done(transaction);
        db.close()`);
    const saved = async () => (await savedText()).match(/(mail|synced)-\d/g);
    await write("{ messages: 'mail-1', meta: 'synced-1' }");

    const over = await write(`{ messages: "m".repeat(${MAX_STATE_BYTES}), meta: "synced-2" }`);
    expect(over.warning).toMatch(/"mail".*ONETAKE_MAX_STATE_BYTES/);
    expect(await saved()).toEqual(["mail-1", "synced-1"]);
    expect((await write("{ meta: 'synced-3' }")).durability).toBe("unsaved");
    expect(await durabilityOf("await put('other', 1, 1)")).toBe("saved");
    expect(await saved()).toEqual(["mail-1", "synced-1"]);

    expect((await write("{ messages: 'mail-3' }")).durability).toBe("saved");
    expect(await saved()).toEqual(["mail-3", "synced-3"]);
  });

  test("costs a write of what changed, not of all that is held", async () => {
    await run(`
      for (let i = 0; i < 2000; i++) localStorage[i] = "x".repeat(1000);
      const transaction = (await open("large", (db) => db.createObjectStore("s"))).transaction("s", "readwrite");
      for (let i = 0; i < 2000; i++) transaction.objectStore("s").put("y".repeat(1000), i);
      await done(transaction)`);
    for (const change of ["localStorage[7] = 'new'", "await put('large', 'new', 7)"]) {
      const bytes = await bytesWrittenBy(() => run(change));
      expect(bytes).toBeGreaterThan(0);
      expect(bytes).toBeLessThan(100_000);
    }
  });

  test("leaves what a page does after the call to be saved without another", async () => {
    await run(`fetch("/gate/later").then(() => {
      localStorage.late = "late item"; document.cookie = "late=cookie"; put("late", "late record", 1) })`);
    site.open("later");
    await expect.poll(savedText).toMatch(/"late","value":"cookie".*late item.*late record/);
  });

  test("covers a tab that the call closed, or left spinning", async () => {
    const inNewTab = (body, ending) =>
      `const tab = await context.newPage(); await tab.goto("${site.url}/blank");
      ${inPage(body, "tab")}; ${ending}`;
    const closed = inNewTab("await put('closed', 'last words', 1)", "await tab.close()");
    expect((await succeed(api, session, closed)).durability).toBe("saved");
    expect(await savedText()).toContain("last words");

    const spin = "localStorage.a = 'before the spin'; setTimeout(() => { for (;;); })";
    expect((await succeed(api, session, inNewTab(spin, ""))).durability).toBe("saved");
    expect(await savedText()).toContain("before the spin");
  });
});

test(`a login and its download survive a worker killed straight after "saved", ${KILL_ROUNDS} times`, {
  timeout: 30_000 + KILL_ROUNDS * 20_000,
}, async ({ onTestFinished }) => {
  const stack = await startStack({ apis: 2, settings: { LEASE_MS: 3000 } });
  onTestFinished(() => stack.stop());
  const [one, two] = stack.apis;
  const session = await one.session({ on_restart: "continue" });

  for (let round = 1; round <= KILL_ROUNDS; round++) {
    const login = await succeed(
      one,
      session,
      `await page.goto("${site.url}/"); await page.click("button"); await page.click("a");
      ${inPage(`localStorage.round = sessionStorage.round = ${round}; await put("a", ${round}, 1)`)}`,
    );
    expect(login.durability).toBe("saved");
    await stack.workers.at(-1).kill();

    expect((await two.get(login.files[0].url)).bytes.equals(receipt)).toBe(true);
    await stack.addWorker();
    const after = await succeed(
      two,
      session,
      `return [await page.title(), (await import("node:fs")).readFileSync("${token}.bin", "base64"),
        ${inPage("return [+localStorage.round, +sessionStorage.round, await get('a', 1)]")}]`,
    );
    expect(after).toMatchObject({ restored: true, generation: round + 1 });
    expect(after.result).toEqual(["logged in", receipt.toString("base64"), [round, round, round]]);
    expect(site.count("/login")).toBe(round);
  }
});
