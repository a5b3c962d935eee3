import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startSite } from "../fixtures/site.ts";
import { startStack } from "../fixtures/stack.ts";
import { STEP_PAGES } from "../fixtures/step-pages.ts";
import { openSession } from "../fixtures/step-session.ts";

const example = (name) => readFile(new URL(`../../examples/${name}`, import.meta.url), "utf8");

let stack;
let site;
let session;

beforeAll(async () => {
  site = await startSite({ ...STEP_PAGES, "/shop.html": await example("shop.html") });
  stack = await startStack({ settings: { MAX_RESULT_BYTES: 100_000 } });
  session = await openSession(stack);
});

afterAll(async () => {
  site?.close();
  await stack?.stop();
});

const goto = (path) => ({ action: "goto", url: site.url + path });

test("a step gets no more than what is left of the call", async () => {
  const spin = { action: "evaluate", code: "for (;;);", timeout_ms: 60_000, retries: 5 };
  const answer = await session.batch([goto("/spun"), spin], { timeout_sec: 2 });
  expect(answer).toMatchObject({ error_code: "timeout", executed: 1 });
  expect(await session.data("evaluate", { code: "document.title" })).toBe("spun");
});

test("a batch stops at its first failure", async () => {
  const read = { action: "get", what: "text", selector: "h1" };
  const steps = [goto("/form"), read, { action: "click", selector: ".twin" }, goto("/unseen")];
  expect(await session.batch(steps)).toMatchObject({
    error_code: "target_ambiguous",
    dispatched: "yes",
    total: 4,
    executed: 2,
    results: [{ action: "goto" }, { step: 2, action: "get", data: "Your details" }],
    failed_step: { step: 3, action: "click", dispatched: "no" },
  });
  expect(site.count("/unseen")).toBe(0);
});

test.for([
  [{ action: "jump" }, /action/],
  [{ action: "click" }, /exactly one of selector, ref/],
  [{ action: "click", selector: "a", selecter: "b" }, /selecter/],
  [{ action: "screenshot", name: "../x.png" }, /name/],
])("no step runs if one is %j", async ([step, words]) => {
  const refusal = await session.batch([goto("/unseen"), step]);
  expect(refusal).toMatchObject({ code: "invalid_request", dispatched: "no" });
  expect(refusal.message).toMatch(words);
  expect(site.count("/unseen")).toBe(0);
});

test("a repeat of a keyed batch gets its answer and runs nothing", async () => {
  const first = await session.batch([goto("/once")], {}, "batch-once");
  expect(await session.batch([goto("/once")], {}, "batch-once")).toEqual(first);
  expect(site.count("/once")).toBe(1);
});

test("the data of all steps together is bounded", async () => {
  const large = { action: "evaluate", code: "'x'.repeat(40000)" };
  expect(await session.batch([large, large, large])).toMatchObject({
    error_code: "result_too_large",
    executed: 2,
  });
});

test("a thousand steps run, and one more is refused", async () => {
  const steps = Array(1001).fill({ action: "wait", ms: 0 });
  expect((await session.batch(steps)).code).toBe("invalid_request");
  expect(await session.batch(steps.slice(1))).toMatchObject({ success: true, executed: 1000 });
});

test("the example runs in a throwaway context", async () => {
  const text = (await example("order-batch.json")).replace("http://localhost:8080", site.url);
  const { body } = await stack.api.post("/batch", JSON.parse(text));
  expect(body.results.at(-1)).toMatchObject({ step: 5, data: "€30" });
});

test("progress survives a cancel", async () => {
  const answering = session.replay(heldScript("cancelled"));
  await site.seen("/gate/cancelled");
  const [{ call_id }] = await session.history();
  await stack.api.post(`/calls/${call_id}/cancel`);
  expectHeld(await answering, "cancelled");
});

test("progress survives a lost worker", async () => {
  const doomed = await startStack({ settings: { LEASE_MS: 3000 } });
  try {
    const answering = (await openSession(doomed)).replay(heldScript("lost"));
    await site.seen("/gate/lost");
    await doomed.workers[0].kill();
    expectHeld(await answering, "worker_lost");
  } finally {
    await doomed.stop();
  }
});

const heldScript = (gate) =>
  `open ${site.url}/form\nget text css=h1\n\nopen ${site.url}/gate/${gate}`;

function expectHeld(answer, error_code) {
  expect(answer).toMatchObject({
    error_code,
    executed: 2,
    results: [{ action: "open" }, { action: "get", data: "Your details" }],
    failed_step: { step: 3, action: "open", line: 4, dispatched: "unknown" },
    divergence: { source: { line: 4 }, resume: { from: 3, alternate_from: 4 } },
  });
}
