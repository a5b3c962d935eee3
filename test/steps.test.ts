import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";
import { openSession } from "./fixtures/step-session.ts";

let stack;
let site;
/** The default budget takes a real minute, so these calls run behind all other tests of steps. */
let slow;

beforeAll(async () => {
  [stack, site] = await Promise.all([startStack({ settings: { SLOTS: 8 } }), startSite()]);
  const begin = async (kind, name, ms, fields?) => {
    const session = await openSession(stack);
    const answer = COMPOSITES[kind](session, name, ms, fields).catch((error) => error);
    await site.seen(`/${name}-before`);
    return { answer };
  };
  const [batch, replay, long] = await Promise.all([
    begin("batch", "default-batch", 90_000),
    begin("replay", "default-replay", 90_000),
    begin("batch", "long", 60_500, { timeout_sec: 90 }),
  ]);
  slow = { batch, replay, long };
});

afterAll(async () => {
  site?.close();
  await stack?.stop();
});

const goto = (path) => ({ action: "goto", url: site.url + path });

/** The same three steps as a batch and as a replay, the second of which takes `ms`. */
const COMPOSITES = {
  batch: (session, name, ms, fields) =>
    session.batch(
      [goto(`/${name}-before`), { action: "wait", ms }, goto(`/${name}-after`)],
      fields,
    ),
  replay: (session, name, ms, fields) =>
    session.replay(
      `open ${site.url}/${name}-before\n\nwait ${ms}\nopen ${site.url}/${name}-after`,
      fields,
    ),
};

function expectStoppedAtSecondStep(answer, kind, error_code) {
  expect(answer).toMatchObject({
    success: false,
    error_code,
    dispatched: "unknown",
    total: 3,
    executed: 1,
    results: [{ step: 1, data: { status: 200 } }],
    failed_step: { step: 2, action: "wait", dispatched: "unknown" },
  });
  if (kind === "replay") {
    expect(answer.failed_step.line).toBe(3);
    expect(answer.divergence).toMatchObject({ source: { line: 3 }, resume: { from: 2 } });
  }
}

for (const topic of ["actions", "batch", "replay"]) {
  describe(topic, async () => {
    await import(`./steps/${topic}.ts`);
  });
}

describe("budgets", () => {
  test.for(["batch", "replay"])("a %s ends at its own budget, or succeeds in it", async (kind) => {
    const session = await openSession(stack);
    const run = (name, fields) => COMPOSITES[kind](session, `${name}-${kind}`, 3000, fields);
    const answer = await run("short", { timeout_sec: 2 });
    expectStoppedAtSecondStep(answer, kind, "timeout");
    expect(answer.duration_ms).toBeLessThan(4000);
    const title = await session.data("evaluate", { code: "document.title" });
    expect(title).toBe(`short-${kind}-before`);
    expect(await run("ample", { timeout_sec: 20 })).toMatchObject({
      success: true,
      executed: 3,
    });
    expect(site.count(`/short-${kind}-after`)).toBe(0);
  });

  test.for(["batch", "replay"])(
    "a %s ends at the default budget with its progress",
    { timeout: 100_000 },
    async (kind) => {
      const answer = await slow[kind].answer;
      expectStoppedAtSecondStep(answer, kind, "timeout");
      expect(answer.duration_ms).toBeGreaterThan(59_900);
      expect(answer.duration_ms).toBeLessThan(62_000);
      expect(site.count(`/default-${kind}-after`)).toBe(0);
    },
  );

  test("a batch outlasts the default budget if it is given more", {
    timeout: 100_000,
  }, async () => {
    expect(await slow.long.answer).toMatchObject({ success: true, executed: 3 });
  });
});
