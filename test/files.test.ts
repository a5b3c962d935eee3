import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { attachment, putToSleep, succeed } from "./fixtures/saving.ts";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

const MAX_FILE_BYTES = 2_000_000;
const MAX_SESSION_FILES = 4;
const MAX_TENANT_FILE_BYTES = 5_000_000;
/** Several chunks, and a part of one. */
const REPORT = randomBytes(1_300_000);
const FS = 'const fs = await import("node:fs");';

let site, stack, one, two, session, files;

beforeAll(async () => {
  site = await startSite({
    "/": `<a id="link" href="/report">a</a> <a id="slow" href="/slow" download>b</a>
      <a id="huge" href="/huge">c</a> <a id="held" href="/held">d</a>
      <a id="gated" href="/gate/headers" download>e</a>`,
    "/gate/headers": attachment("gated.txt", "late"),
    "/report": attachment("report.bin", REPORT),
    "/slow": attachment("slow.txt", "late", 300),
    "/huge": attachment("huge.bin", Buffer.alloc(MAX_FILE_BYTES + 1)),
    "/held": async (_request, response) => {
      response.setHeader("content-disposition", "attachment; filename=held.bin");
      response.write(REPORT);
      await site.seen("/release");
      response.end();
    },
  });
  stack = await startStack({
    apis: 2,
    settings: { MAX_FILE_BYTES, MAX_SESSION_FILES, MAX_TENANT_FILE_BYTES },
  });
  [one, two] = stack.apis;
  session = await one.session({ start_url: site.url });
  files = `/browsers/${session}/files`;
});
beforeEach(() =>
  run(`${FS} for (const name of fs.readdirSync(".")) fs.rmSync(name, { recursive: true })`),
);
afterAll(async () => {
  site.close();
  await stack.stop();
});

const run = (code) => succeed(one, session, code);
const namesOf = (list) => list.map(({ name }) => name).sort();
const stored = async () => namesOf((await two.get(files)).body);
const holdsReport = async (url) => (await two.get(url)).bytes.equals(REPORT);

describe("the working folder", () => {
  test("holds an upload, awake or after a wake, and does not call it a change", async () => {
    await two.put(`${files}/${encodeURIComponent("ü 1.bin")}`, REPORT);
    const read = `${FS} return fs.readdirSync(".").map((name) => [name, fs.readFileSync(name, "base64")])`;
    const expected = { result: [["ü 1.bin", REPORT.toString("base64")]], durability: "none" };
    expect(await run(read)).toMatchObject(expected);
    await putToSleep(one, session);
    expect(await run(read)).toMatchObject(expected);

    await two.delete(`${files}/${encodeURIComponent("ü 1.bin")}`);
    expect(await run(read)).toMatchObject({ result: [], durability: "none" });
  });

  test("gives back what code writes, changes, renames and deletes", async () => {
    const written = await run(
      `${FS} fs.writeFileSync("a.html", "1"); fs.writeFileSync("empty", "")`,
    );
    expect(written.durability).toBe("saved");
    expect(namesOf(written.files)).toEqual(["a.html", "empty"]);

    const changed = await run(`${FS} fs.writeFileSync("a.html", "2")`);
    expect(changed.files).toMatchObject([{ name: "a.html", size: 1 }]);
    const served = await two.get(changed.files[0].url);
    expect(served.text).toBe("2");
    expect(served.headers.get("content-disposition")).toMatch(/^attachment/);
    expect((await two.as("globex").get(changed.files[0].url)).status).toBe(404);

    expect((await run(`${FS} fs.readFileSync("a.html")`)).durability).toBe("none");
    await run(`${FS} fs.renameSync("a.html", "b.html"); fs.rmSync("empty")`);
    expect(await stored()).toEqual(["b.html"]);
  });

  test("names, once, each thing that it cannot keep, and follows no link", async () => {
    const outside = mkdtempSync(join(tmpdir(), "onetake-outside-"));
    writeFileSync(join(outside, "secret"), "secret");
    const answer = await run(`${FS}
      fs.symlinkSync(${JSON.stringify(join(outside, "secret"))}, "link");
      fs.symlinkSync(${JSON.stringify(outside)}, "folder-link");
      fs.mkdirSync("out"); fs.writeFileSync("out/deep.txt", "x");
      fs.writeFileSync("a\\nb", "x");
      fs.writeFileSync("big", Buffer.alloc(${MAX_FILE_BYTES + 1}));
      fs.writeFileSync("fits", Buffer.alloc(${MAX_FILE_BYTES}));
      (await import("node:net")).createServer().listen("socket").unref()`);
    const reasons = Object.fromEntries(answer.files_dropped.map((it) => [it.name, it.reason]));
    expect(reasons).toEqual({
      link: expect.stringContaining("link"),
      "folder-link": expect.stringContaining("link"),
      "out/deep.txt": expect.stringContaining("top of the working folder"),
      "a\nb": expect.stringContaining("name"),
      big: expect.stringContaining("ONETAKE_MAX_FILE_BYTES"),
      socket: expect.stringContaining("regular file"),
    });
    expect(answer.durability).toBe("unsaved");
    expect(answer.warning).toMatch(/^Not kept: the file .*do not repeat it\. Stop making changes/s);
    expect(await stored()).toEqual(["fits"]);
    expect((await two.get(`${files}/link`)).status).toBe(404);
    expect((await run("return 1")).durability).toBe("none");

    const later = await run(`${FS} fs.writeFileSync("out/later.txt", "x")`);
    expect(namesOf(later.files_dropped)).toEqual(["out/later.txt"]);
    await two.put(`${files}/link`, "upload");
    expect((await run(`${FS} return fs.lstatSync("link").isFile()`)).result).toBe(true);
    rmSync(outside, { recursive: true });
  });

  test("keeps a file past the count once there is room for it", async () => {
    const answer = await run(`${FS} for (const name of "abcde") fs.writeFileSync(name, name)`);
    expect(answer.files).toHaveLength(MAX_SESSION_FILES);
    expect(answer.files_dropped).toEqual([
      { name: "e", reason: expect.stringContaining("ONETAKE_MAX_SESSION_FILES") },
    ]);
    await run(`${FS} fs.rmSync("a")`);
    expect(await stored()).toEqual([..."bcde"]);
  });

  test.each([
    ["ONETAKE_MAX_TENANT_FILE_BYTES", MAX_FILE_BYTES],
    ["ONETAKE_MAX_FILE_BYTES", MAX_FILE_BYTES + 1],
  ])("keeps the stored version of a file that grows past %s", async (setting, size) => {
    await run(`${FS} fs.writeFileSync("log", "old");
      for (const name of "ab") fs.writeFileSync(name, Buffer.alloc(${MAX_FILE_BYTES}))`);
    const grow = `${FS} fs.writeFileSync("log", Buffer.alloc(${size}))`;
    expect(await run(grow)).toMatchObject({
      durability: "unsaved",
      files_dropped: [{ name: "log", reason: expect.stringContaining(setting) }],
    });
    expect((await two.get(`${files}/log`)).text).toBe("old");

    expect((await run(`${FS} fs.writeFileSync("log", "new")`)).durability).toBe("saved");
    expect((await two.get(`${files}/log`)).text).toBe("new");
    await run(grow);
    await run(`${FS} fs.rmSync("log")`);
    expect(await stored()).toEqual(["a", "b"]);
  });

  test.each(["..%2Fx", "a%2Fb", "a%5Cb", "a%00b"])("refuses the name %s", async (name) => {
    const refused = await one.put(`${files}/${name}`, "x");
    expect([refused.status, refused.body.code]).toEqual([400, "file_name_invalid"]);
  });
});

describe("a download", () => {
  const begin = (id) =>
    `const [download] = await Promise.all([page.waitForEvent("download"), page.click("#${id}")]);`;

  test("is in the answer of the call that clicked, under a name that overwrites nothing", async () => {
    expect(namesOf((await run('await page.click("#slow")')).files)).toEqual(["slow.txt"]);
    await run(begin("link"));
    const second = await run(begin("link"));
    expect(second.files).toMatchObject([{ name: "report (1).bin", size: REPORT.length }]);
    expect(await holdsReport(second.files[0].url)).toBe(true);
  });

  test("can still be used through Playwright", async () => {
    const answer = await run(`${FS} ${begin("link")}
      await download.saveAs("copy.bin");
      return fs.statSync(await download.path()).size`);
    expect(answer.result).toBe(REPORT.length);
    expect(namesOf(answer.files)).toEqual(["copy.bin", "report.bin"]);
  });

  test("outlives the executor that began it", async () => {
    const crashed = await one.run(session, `${begin("held")} process.exit()`);
    expect(crashed.error_code).toBe("executor_crashed");
    await fetch(`${site.url}/release`);
    await expect.poll(() => holdsReport(`${files}/held.bin`)).toBe(true);
  });

  test("over the limit is named as dropped", async () => {
    expect((await run(begin("huge"))).files_dropped).toEqual([
      { name: "huge.bin", reason: expect.stringContaining("ONETAKE_MAX_FILE_BYTES") },
    ]);
  });

  test("that is dropped can be used by its call, and then is gone but for its file in the folder", async () => {
    const measure = "const path = await download.path(); return [path, fs.statSync(path).size]";
    const huge = await run(`${FS} ${begin("huge")} ${measure}`);
    await run(`${FS} for (const name of "abcd") fs.writeFileSync(name, name)`);
    const surplus = await run(`${FS} ${begin("link")} ${measure}`);
    expect([huge.result[1], surplus.result[1]]).toEqual([MAX_FILE_BYTES + 1, REPORT.length]);
    expect(namesOf(surplus.files_dropped)).toEqual(["report.bin"]);

    const paths = JSON.stringify([huge.result[0], surplus.result[0], "report.bin", "a"]);
    const left = await run(`${FS} return ${paths}.filter((path) => fs.existsSync(path))`);
    expect(left).toMatchObject({ result: ["report.bin", "a"], durability: "none" });
  });

  test("of a throwaway call is kept with its answer", async () => {
    const code = `await page.goto("${site.url}"); ${begin("link")}`;
    for (let call = 0; call < 2; call++) {
      const answer = await one.call("/execute", { code });
      expect(namesOf(answer.files)).toEqual(["report.bin"]);
      expect(await holdsReport(answer.files[0].url)).toBe(true);
    }
  });
});

describe("beside another executor's call", () => {
  /** Runs `code` on the executor `side`, and holds that call open while `other` runs. */
  async function beside(gate, code, other) {
    const held = `${code}; await fetch("${site.url}/gate/${gate}"); return page.title()`;
    const side = one.run(session, held, { executor: "side" });
    await site.seen(`/gate/${gate}`);
    const answer = await other();
    site.open(gate);
    return [await side, answer];
  }
  beforeAll(() => one.run(session, `await page.goto("${site.url}")`, { executor: "side" }));

  test("a read is told of no change", async () => {
    const [read, written] = await beside("read", "await page.title()", () =>
      run(`${FS} fs.writeFileSync("mine.txt", "x"); fs.symlinkSync("x", "link");
        await page.evaluate("localStorage.mine = 1")`),
    );
    expect(namesOf(written.files)).toEqual(["mine.txt"]);
    expect(read).toMatchObject({ success: true, durability: "none" });
    expect([read.files, read.files_dropped, read.warning].filter(Boolean)).toEqual([]);
  });

  test("a call lists its own download alone", async () => {
    const [side] = await beside("download", 'await page.click("#slow")', () =>
      run('await Promise.all([page.waitForEvent("download"), page.click("#link")])'),
    );
    expect([side.durability, namesOf(side.files)]).toEqual(["saved", ["slow.txt"]]);
  });

  test("a call does not wait for the other's click to be answered", async () => {
    let clicking;
    const [side] = await beside("click", "await page.evaluate(() => 1)", async () => {
      clicking = run('await page.click("#gated")');
      await site.seen("/gate/headers");
    });
    site.open("headers");
    expect(side.durability).toBe("none");
    expect(namesOf((await clicking).files ?? [])).toEqual(["gated.txt"]);
  });

  test("a call is not marked by the other's being stopped", async () => {
    const stuck = "await page.evaluate(() => { setInterval(() => { for (;;); }); for (;;); })";
    const [side, stopped] = await beside("stop", "await page.evaluate(() => 1)", () =>
      one.run(session, stuck, { timeout_sec: 1 }),
    );
    expect(stopped).toMatchObject({ error_code: "timeout", durability: "unsaved" });
    expect([side.success, side.warning]).toEqual([true, undefined]);
  });
});
