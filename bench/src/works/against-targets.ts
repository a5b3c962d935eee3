import { strict as assert } from "node:assert";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { descendantsOf } from "../../../test/fixtures/process-tree.ts";
import { PREFIX } from "../../../test/fixtures/stack.ts";
import { inTurns, median, medianMs, perSecond, timed } from "../measure.ts";
import { type Onetake, redisMicros, startOnetake } from "../onetake.ts";
import type { Site } from "../pages.ts";
import { CHROMIUM } from "../peers/peer-process.ts";
import { figure, ms, rate, row, times, verdict } from "../report.ts";

/** Long enough for a worker to fill its warm pool again. */
const REFILL_MS = 2500;

async function until(holds: () => Promise<boolean>): Promise<void> {
  while (!(await holds())) await sleep(100);
}

export async function replayOfAKey(): Promise<void> {
  const onetake = await startOnetake({ synced: true });
  const session = await onetake.stack.api.session();
  const { call_id } = await onetake.execute(session, "return 1", "done");
  const { client } = onetake.stack.redis;
  const jobsEver = async (): Promise<string> =>
    String(await client.mget((await client.keys(`${PREFIX}jobs:*:id`)).sort()));
  const jobsBefore = await jobsEver();
  const replay = async (): Promise<void> =>
    assert.equal((await onetake.execute(session, "return 1", "done")).call_id, call_id);
  const { ours } = await inTurns(3, { ours: () => perSecond(64, 3, replay) });
  assert.equal(await jobsEver(), jobsBefore);
  row("Replay of a finished key, synced", rate(ours), "", "", verdict("5,000/s", ours >= 5000));
  await onetake.stack.stop();
}

export async function firstAnswers(site: Site): Promise<void> {
  const onetake = await startOnetake({ synced: true });
  const { api } = onetake.stack;
  const fresh = await medianMs(
    9,
    async () => {
      const { bytes } = await onetake.send("POST", "/browsers", "{}");
      assert.equal(
        (await onetake.execute(JSON.parse(bytes.toString()).session_id, "return page.title()"))
          .result,
        "",
      );
    },
    REFILL_MS,
  );
  row(
    "Creating a session and its first answer",
    ms(fresh),
    "",
    "",
    verdict("100 ms", fresh <= 100),
  );

  const session = await api.session({ sleep_after_seconds: 1 });
  await onetake.execute(
    session,
    `await page.goto("${site.url}/login"); await page.waitForURL("**/account")`,
  );
  const wakes: number[] = [];
  while (wakes.length < 7) {
    await until(async () => (await api.get(`/browsers/${session}`)).body.status === "asleep");
    await sleep(REFILL_MS);
    const code = "return [await page.title(), await page.evaluate('localStorage.token')]";
    wakes.push(
      await timed(async () =>
        assert.deepEqual((await onetake.execute(session, code)).result, ["user=someone", "abc"]),
      ),
    );
  }
  row(
    "A sleeping session's first answer, logged in",
    ms(median(wakes)),
    "",
    "",
    verdict("600 ms", median(wakes) <= 600),
  );
  await onetake.stack.stop();
}

export async function batchOfReads(site: Site): Promise<void> {
  const url = `${site.url}/small`;
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  const page = await browser.newPage();
  await page.goto(url);
  const inProcess = async (): Promise<void> => {
    for (let read = 0; read < 100; read++)
      assert.equal(await page.locator("h1").innerText(), "Hello");
  };
  const steps = Array(100).fill({ action: "get", what: "text", selector: "h1" });
  const ours = [await startOnetake(), await startOnetake({ synced: true })];
  const [plain, synced] = await Promise.all(
    ours.map(async (onetake) => {
      const session = await onetake.stack.api.session({ start_url: url });
      const batch = async (): Promise<void> => {
        const { results } = await onetake.call(`/browsers/${session}/batch`, { steps });
        assert.deepEqual(
          results.map(({ data }) => data),
          Array(100).fill("Hello"),
        );
      };
      return () => medianMs(7, batch);
    }),
  );
  const got = await inTurns(7, { floor: () => medianMs(7, inProcess), plain, synced });
  row(
    "A batch of 100 reads",
    `${ms(got.plain)}; synced ${ms(got.synced)}`,
    `Playwright in process ${ms(got.floor)}`,
    `${times(got.plain / got.floor)} its time`,
    verdict("at most 2×", got.plain / got.floor <= 2),
  );
  await Promise.all([browser.close(), ...ours.map(({ stack }) => stack.stop())]);
}

function processesOf({ stack }: Onetake): number[] {
  const { pid } = stack.workers[0];
  return [pid, ...descendantsOf(pid).map((each) => each.pid)];
}

function proportionalMB(pids: number[]): number {
  const kiB = (pid: number): number =>
    Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1] ?? 0);
  return (pids.reduce((sum, pid) => sum + kiB(pid), 0) * 1024) / 1e6;
}

export async function idleSessions(site: Site): Promise<void> {
  const onetake = await startOnetake({ settings: { WARM_SANDBOXES: 0 } });
  const before = processesOf(onetake).length;
  const sessions: string[] = [];
  async function megabytesWith(count: number): Promise<number> {
    while (sessions.length < count) {
      sessions.push(await onetake.stack.api.session({ start_url: `${site.url}/small` }));
      assert.equal(
        (await onetake.execute(sessions.at(-1) as string, "return page.title()")).result,
        "small",
      );
    }
    await sleep(10_000);
    return proportionalMB(processesOf(onetake));
  }
  const withFour = await megabytesWith(4);
  const each = ((await megabytesWith(12)) - withFour) / 8;
  const idleBefore = await redisMicros(onetake);
  await sleep(5000);
  const idleMicros = ((await redisMicros(onetake)) - idleBefore) / 5;

  for (const session of sessions)
    await onetake.call(`/browsers/${session}/actions`, { action: "close" });
  await sleep(3000);
  const left = processesOf(onetake).length - before;
  row(
    "Each further idle session",
    `${figure(each, " MB")}; ${left} processes asleep`,
    "",
    "",
    verdict("170 MB and none", each <= 170 && left === 0),
  );
  row(
    "Redis's processor time a second, with 12 idle sessions",
    figure(idleMicros, " µs"),
    "",
    "",
    "",
  );
  await onetake.stack.stop();
}

export async function droppedBodies(): Promise<void> {
  const count = 20_000;
  const onetake = await startOnetake({ settings: { MAX_ANSWER_BYTES: 1_000_000 } });
  const session = await onetake.stack.api.session();
  let sent = 0;
  async function bytesAfter(calls: number): Promise<number> {
    const caller = async (): Promise<void> => {
      while (sent < calls)
        await onetake.execute(session, "return 1", `order-${sent++}-${crypto.randomUUID()}`);
    };
    await Promise.all(Array.from({ length: 8 }, caller));
    await sleep(1000);
    return Number(/^used_memory:(\d+)/m.exec(await onetake.stack.redis.client.info("memory"))?.[1]);
  }
  const before = await bytesAfter(2000);
  const each = ((await bytesAfter(2000 + count)) - before) / count;
  row(
    "A key whose body was dropped",
    figure(each, " bytes"),
    "",
    "",
    verdict("500 bytes", each <= 500),
  );
  await onetake.stack.stop();
}
