import { describe, expect, test } from "vitest";
import { runCampaign } from "./chaos/campaign.ts";
import { check } from "./chaos/checker.ts";
import { FAULTS } from "./chaos/faults.ts";
import { evidenceOf } from "./chaos/summary.ts";

test("a short campaign fires every kind of fault, and breaks no rule", async () => {
  const campaign = await runCampaign({ seed: 1, minutes: 0.2, faultsPerMinute: 120 });
  expect(evidenceOf(campaign).breaches).toEqual([]);
  expect(new Set(campaign.faults.map(({ kind }) => kind))).toEqual(new Set(Object.keys(FAULTS)));
  expect(campaign.orders.filter(({ effects }) => effects.length > 0).length).toBeGreaterThan(20);
}, 300_000);

describe("the checker", () => {
  const effect = (at, fields) => ({ mark: "begin", at, run: "1", ...fields });
  const exchange = (fields) => ({ node: "api 1", sentAt: 0, endedAt: 100, callId: "c", ...fields });
  const answer = (fields) => exchange({ status: 200, code: "success", answer: "a", ...fields });
  const refusal = (fields) =>
    exchange({ status: 412, code: "session_restarted", dispatched: "no", ...fields });
  const order = (fields) => ({
    session: "s",
    lane: "default",
    marks: ["begin"],
    effects: [effect(10)],
    exchanges: [answer()],
    ...fields,
  });
  const cancelled = { exchanges: [answer({ code: "cancelled" })] };

  test.each([
    ["ran twice", [{ effects: [effect(10), effect(20, { run: "2" })] }]],
    ["two different answers", [{ exchanges: [answer(), answer({ answer: "b" })] }]],
    ["reported is missing", [{ effects: [] }]],
    ['its answer says "no"', [{ exchanges: [answer({ code: "exception", dispatched: "no" })] }]],
    ['refused with "no"', [{ exchanges: [refusal()] }]],
    ['refused with "no"', [{ exchanges: [refusal({ sentAt: 20 }), answer()] }]],
    ["after its answer", [{ effects: [effect(10, { seenAt: 5000 })] }]],
    ["had saved is lost", [{ shape: "store", exchanges: [answer({ durability: "saved" })] }]],
    ["never got an answer", [{ isUnanswered: true }]],
    ["410 result_expired", [{ exchanges: [exchange({ status: 410, code: "result_expired" })] }]],
    ["while its caller waited", [cancelled]],
    ["overlapped", [{ effects: [effect(5), effect(15, { mark: "end" })] }, {}]],
    [
      "swapped",
      [
        { effects: [effect(300)] },
        { effects: [effect(200)], exchanges: [answer({ sentAt: 150 })] },
      ],
    ],
  ])("finds: %s", (what, orders) => {
    expect(check(orders.map(order), []).map((breach) => breach.what)).toEqual([
      expect.stringContaining(what),
    ]);
  });

  test("allows a run after a refusal, a repeated packet, and a cancel behind a frozen node", () => {
    const orders = [
      { exchanges: [refusal(), answer()] },
      { effects: [effect(10), effect(10)] },
      cancelled,
    ];
    const freeze = { kind: "freeze API node", target: "api 1", from: 50, to: 7000 };
    expect(check(orders.map(order), [freeze])).toEqual([]);
  });
});
