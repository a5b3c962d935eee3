import { strict as assert } from "node:assert";
import { chromium } from "playwright-core";
import { inTurns, medianMs } from "../measure.ts";
import { startOnetake } from "../onetake.ts";
import type { Site } from "../pages.ts";
import { CHROMIUM } from "../peers/peer-process.ts";
import { figure, ms, row } from "../report.ts";

const FILL = `
  for (let key = 0; key < 4000; key++) localStorage["k" + key] = "x".repeat(1000);
  const open = indexedDB.open("large");
  open.onupgradeneeded = () => {
    const store = open.result.createObjectStore("rows");
    for (let key = 0; key < 10000; key++) store.put("x".repeat(1000), key);
  };
  new Promise((done) => (open.onsuccess = () => done(1)))`;

/** What saved state costs a call that changes nothing, and one that changes one key. */
export async function savingState(site: Site): Promise<void> {
  const url = `${site.url}/small`;
  const onetake = await startOnetake();
  const { api, redis } = onetake.stack;
  const [empty, full] = [
    await api.session({ start_url: url }),
    await api.session({ start_url: url }),
  ];
  assert.equal(
    (await onetake.execute(full, `await page.evaluate(${JSON.stringify(FILL)})`)).durability,
    "saved",
  );
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  const page = await browser.newPage();
  await page.goto(url);

  const call = (session: string, code: (index: number) => string, durability: string) => () =>
    medianMs(300, async (index) =>
      assert.equal((await onetake.execute(session, code(index))).durability, durability),
    );
  const read = (): string => `return page.evaluate("document.title")`;
  const write = (index: number): string => `await page.evaluate("localStorage.counter = ${index}")`;
  const got = await inTurns(3, {
    untouched: call(empty, () => "return 1", "none"),
    floor: () => medianMs(300, () => page.evaluate("document.title")),
    readEmpty: call(empty, read, "none"),
    readFull: call(full, read, "none"),
    writeEmpty: call(empty, write, "saved"),
    writeFull: call(full, write, "saved"),
  });

  const bytesIn = async (): Promise<number> =>
    Number(/total_net_input_bytes:(\d+)/.exec(await redis.client.info("stats"))?.[1]);
  async function bytesPerCall(work: () => Promise<number>): Promise<string> {
    const before = await bytesIn();
    await work();
    return figure(((await bytesIn()) - before) / 300, " bytes to Redis");
  }
  row("A call that does not touch the browser", ms(got.untouched));
  row(
    "An `evaluate` that changes nothing, less that and Playwright's own time",
    ms(got.readEmpty - got.untouched - got.floor),
  );
  row(
    "That `evaluate`, empty session",
    `${ms(got.readEmpty)}, ${await bytesPerCall(call(empty, read, "none"))}`,
  );
  row(
    "That `evaluate`, session that holds 14 MB",
    `${ms(got.readFull)}, ${await bytesPerCall(call(full, read, "none"))}`,
  );
  row(
    "Setting one key, empty session",
    `${ms(got.writeEmpty)}, ${await bytesPerCall(call(empty, write, "saved"))}`,
  );
  row(
    "Setting one key, session that holds 14 MB",
    `${ms(got.writeFull)}, ${await bytesPerCall(call(full, write, "saved"))}`,
  );
  await Promise.all([browser.close(), onetake.stack.stop()]);
}
