import { strict as assert } from "node:assert";
import { inTurns, medianMs, perSecond, type Work } from "../measure.ts";
import { type Onetake, redisMicros, startOnetake } from "../onetake.ts";
import type { Site } from "../pages.ts";
import { startBrowserless } from "../peers/browserless.ts";
import { startPlaywrightMcp } from "../peers/playwright-mcp.ts";
import { startRestate } from "../peers/restate.ts";
import { figure, ms, rate, row, times, verdict } from "../report.ts";

const SESSIONS = 16;
const CALLERS = 64;
/** Each of 32 processes sees a sixteenth of the calls, so their compilers take this long to settle. */
const WARM_UP_SEC = 30;
const ROUND_SEC = 6;

/** Onetake twice: on a Redis that keeps nothing, and on one that syncs each write to disk. */
async function startBothWays(): Promise<[plain: Onetake, synced: Onetake]> {
  return [await startOnetake(), await startOnetake({ synced: true })];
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
  let micros = 0;
  const [plain, synced] = await Promise.all(
    ours.map(async (onetake) => {
      const sessions: string[] = [];
      while (sessions.length < SESSIONS) sessions.push(await onetake.stack.api.session());
      for (const session of sessions) await onetake.execute(session, "return 1");
      return async (seconds = ROUND_SEC): Promise<number> => {
        let calls = 0;
        const before = await redisMicros(onetake);
        const result = await perSecond(CALLERS, seconds, async (_, caller) => {
          assert.equal((await onetake.execute(sessions[caller % SESSIONS], "return 1")).result, 1);
          calls++;
        });
        micros = ((await redisMicros(onetake)) - before) / calls;
        return result;
      };
    }),
  );
  const restate = (seconds = ROUND_SEC): Promise<number> => perSecond(CALLERS, seconds, peer.run);
  for (const rival of [restate, plain, synced]) await rival(WARM_UP_SEC);
  const got = await inTurns(3, { peer: restate, plain, synced });
  row(
    `Keyed \`return 1\`, ${CALLERS} callers on ${SESSIONS} sessions`,
    `synced ${rate(got.synced)}; else ${rate(got.plain)}`,
    `Restate ${rate(got.peer)}`,
    times(got.synced / got.peer),
    verdict("2×", got.synced / got.peer >= 2),
  );
  row("Redis's processor time for each of those, synced", figure(micros, " µs"), "", "", "");
  await Promise.all([peer.stop(), ...ours.map(({ stack }) => stack.stop())]);
}
