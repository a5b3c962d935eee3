import { strict as assert } from "node:assert";
import { inTurns, medianMs, perSecond, type Work } from "../measure.ts";
import { type Onetake, startOnetake } from "../onetake.ts";
import type { Site } from "../pages.ts";
import { startBrowserless } from "../peers/browserless.ts";
import { startPlaywrightMcp } from "../peers/playwright-mcp.ts";
import { startRestate } from "../peers/restate.ts";
import { processorTime } from "../processor-time.ts";
import { ms, rate, row, times, verdict } from "../report.ts";

const SESSIONS = 16;
const CALLERS = 64;
/** Each of 32 processes sees a sixteenth of the calls, so their compilers take this long to settle. */
const WARM_UP_SEC = 30;
const ROUND_SEC = 6;

/** Onetake twice: on a Redis that keeps nothing, and on one that syncs each write to disk. */
async function startBothWays(): Promise<[plain: Onetake, synced: Onetake]> {
  return [await startOnetake(), await startOnetake({ synced: true })];
}

async function processorTimeRow(
  ours: Work,
  peer: Work,
  round: (work: Work) => Promise<unknown>,
): Promise<void> {
  row(
    "Processor time for each",
    await processorTime(ours, round),
    await processorTime(peer, round),
    "",
    "",
  );
}

export async function warmCall(site: Site): Promise<void> {
  const url = `${site.url}/small`;
  const [peer, ours] = [await startPlaywrightMcp(url, "small"), await startBothWays()];
  const [plain, synced] = await Promise.all(
    ours.map(async (onetake): Promise<Work> => {
      const session = await onetake.stack.api.session({ start_url: url });
      return async (index) =>
        assert.equal(
          (await onetake.execute(session, `return await page.title() + ${index}`)).result,
          `small${index}`,
        );
    }),
  );
  const got = await inTurns(7, {
    peer: () => medianMs(1000, peer.run),
    plain: () => medianMs(1000, plain),
    synced: () => medianMs(1000, synced),
  });
  row(
    "Warm keyed `page.title()`",
    `${ms(got.plain)}; synced ${ms(got.synced)}`,
    `Playwright MCP ${ms(got.peer)}`,
    times(got.peer / got.plain),
    verdict("2×", got.peer / got.plain >= 2),
  );
  await processorTimeRow(plain, peer.run, (work) => medianMs(3000, work));
  await Promise.all([peer.stop(), ...ours.map(({ stack }) => stack.stop())]);
}

export async function throwawayCall(site: Site): Promise<void> {
  const url = `${site.url}/small`;
  const [peer, ours] = [await startBrowserless(url, "small"), await startBothWays()];
  const [plain, synced] = ours.map(
    (onetake): Work =>
      async (index) => {
        const code = `await page.goto("${url}"); return await page.title() + ${index}`;
        assert.equal((await onetake.call("/execute", { code })).result, `small${index}`);
      },
  );
  const measured = (how: (work: Work) => Promise<number>) =>
    inTurns(3, { peer: () => how(peer.run), plain: () => how(plain), synced: () => how(synced) });

  const spaced = await measured((work) => medianMs(5, work, 500));
  row(
    "Throwaway `goto` and title, spaced",
    `${ms(spaced.plain)}; synced ${ms(spaced.synced)}`,
    `browserless ${ms(spaced.peer)}`,
    times(spaced.peer / spaced.plain),
    verdict("5×", spaced.peer / spaced.plain >= 5),
  );
  const busy = await measured((work) => perSecond(4, 5, work));
  row(
    "The same, four callers",
    `${rate(busy.plain)}; synced ${rate(busy.synced)}`,
    `browserless ${rate(busy.peer)}`,
    times(busy.plain / busy.peer),
    verdict("4×", busy.plain / busy.peer >= 4),
  );
  await Promise.all([peer.stop(), ...ours.map(({ stack }) => stack.stop())]);
}

export async function keyedNoOp(): Promise<void> {
  const [peer, ours] = [await startRestate(), await startBothWays()];
  const [plain, synced] = await Promise.all(
    ours.map(async (onetake): Promise<Work> => {
      const sessions: string[] = [];
      while (sessions.length < SESSIONS) sessions.push(await onetake.stack.api.session());
      for (const session of sessions) await onetake.execute(session, "return 1");
      return async (_, caller = 0) =>
        assert.equal((await onetake.execute(sessions[caller % SESSIONS], "return 1")).result, 1);
    }),
  );
  for (const work of [peer.run, plain, synced]) await perSecond(CALLERS, WARM_UP_SEC, work);
  const round = (work: Work): Promise<number> => perSecond(CALLERS, ROUND_SEC, work);
  const got = await inTurns(3, {
    peer: () => round(peer.run),
    plain: () => round(plain),
    synced: () => round(synced),
  });
  row(
    `Keyed \`return 1\`, ${CALLERS} callers on ${SESSIONS} sessions`,
    `synced ${rate(got.synced)}; else ${rate(got.plain)}`,
    `Restate ${rate(got.peer)}`,
    times(got.synced / got.peer),
    verdict("2×", got.synced / got.peer >= 2),
  );
  await processorTimeRow(synced, peer.run, (work) => perSecond(CALLERS, 3 * ROUND_SEC, work));
  await Promise.all([peer.stop(), ...ours.map(({ stack }) => stack.stop())]);
}
