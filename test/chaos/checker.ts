/** The faults that can keep an API node from telling Redis that its callers are still there. */
const SILENCING = /^(kill|drain|freeze|partition) /;
const SILENCE_AFTERMATH_MS = 2000;
/** How long a request that left before its code was stopped may take to reach the site. */
const IN_FLIGHT_MS = 500;

/** What a caller may be told in a campaign, beside a 200 or a 202. */
const REFUSALS = [
  "cancelled",
  "session_restarted",
  "too_many_calls",
  "queue_timeout",
  "browser_unavailable",
  "store_unavailable",
  "draining",
];

const isAnswer = ({ status }) => status === 200;
const distinct = (items, field) => new Set(items.map((item) => item[field])).size;

/**
 * Holds what callers were told against what the site saw. Each order has its `exchanges` and its
 * `effects`, and `isKept` if what it wrote is in its session. Gives `{ rule, what, orders }` for each breach.
 */
export function check(orders, faults) {
  const breaches = orders.flatMap((order) =>
    Object.entries(RULES).flatMap(([rule, find]) => {
      const what = find(order, faults);
      return what ? { rule, what, orders: [order] } : [];
    }),
  );
  const lanes = new Map();
  for (const order of orders) {
    if (!order.session || order.effects.length === 0) continue;
    const name = `${order.session} ${order.lane}`;
    if (!lanes.has(name)) lanes.set(name, []);
    lanes.get(name).push(order);
  }
  return [...breaches, ...[...lanes.values()].flatMap(checkLane)];
}

const RULES = {
  once({ marks, effects, exchanges }) {
    const runs = (mark) => effects.filter((effect) => effect.mark === mark);
    if (marks.some((mark) => distinct(runs(mark), "run") > 1)) return "it ran twice";
    if (distinct(exchanges.filter(isAnswer), "answer") > 1) return "it has two different answers";
  },

  truthful({ marks, effects, exchanges }) {
    const answer = exchanges.find(isAnswer);
    const done = answer?.code === "success" ? marks : marks.slice(0, answer?.executed ?? 0);
    if (!done.every((mark) => effects.some((effect) => effect.mark === mark)))
      return "an effect that was reported is missing";
    if (effects.length === 0) return;
    if (answer?.dispatched === "no") return 'it had an effect, and its answer says "no"';
    if (effects.some(({ seenAt }) => seenAt > answer?.endedAt + IN_FLIGHT_MS))
      return "it had an effect after its answer";
    if (answer?.executed !== undefined && distinct(effects, "mark") > answer.executed + 1)
      return "a completed step is missing from its answer";

    // A refusal frees the key, so another request with that key may run it later.
    const refusals = exchanges.filter(({ dispatched }) => dispatched === "no");
    const isTooLate = ({ sentAt }) => effects.some(({ at }) => at < sentAt);
    if (refusals.length === exchanges.length || refusals.some(isTooLate))
      return 'it had an effect, and was refused with "no"';
  },

  saved({ exchanges, shape, isKept }) {
    const answer = exchanges.find(isAnswer);
    if (answer?.code !== "success" || (shape !== "store" && shape !== "file")) return;
    if (answer.durability === "none") return 'it wrote, and its durability is "none"';
    if (answer.durability === "saved" && !isKept) return "what it had saved is lost";
  },

  answered({ exchanges, isUnanswered, wasCancelled, wasLeft }, faults) {
    if (isUnanswered) return "its caller never got an answer";
    const odd = exchanges.find(({ status, code }) => status > 202 && !REFUSALS.includes(code));
    if (odd) return `it was answered ${odd.status} ${odd.code}`;

    const wasCutOff = ({ node, sentAt, endedAt, status }) =>
      status === undefined ||
      status === 503 ||
      faults.some(
        ({ kind, target, from, to }) =>
          target === node &&
          SILENCING.test(kind) &&
          from <= endedAt &&
          sentAt <= to + SILENCE_AFTERMATH_MS,
      );
    const wasStopped = exchanges.some(({ code }) => code === "cancelled");
    if (wasStopped && !wasCancelled && !wasLeft && !exchanges.some(wasCutOff))
      return "it was cancelled while its caller waited";
  },
};

function checkLane(orders) {
  const runs = orders.map(runOf).sort((a, b) => a.from - b.from || a.to - b.to);
  const breaches = [];
  const breach = (what, ...both) =>
    breaches.push({ rule: "ordered", what, orders: both.map(({ order }) => order) });
  let [lastToEnd, lastSent] = [runs[0], runs[0]];
  for (const run of runs.slice(1)) {
    if (run.from < lastToEnd.to) breach("two calls of a lane overlapped", lastToEnd, run);
    if (run.admittedBy < lastSent.sentAt && run.from > lastSent.from)
      breach("two calls of a lane swapped", lastSent, run);
    if (run.to > lastToEnd.to) lastToEnd = run;
    if (run.sentAt > lastSent.sentAt) lastSent = run;
  }
  return breaches;
}

/** When the code was at work, and between which times the call that ran was admitted. */
function runOf(order) {
  const { effects, exchanges } = order;
  const times = effects.map(({ at }) => at);
  const callId = exchanges.find(isAnswer)?.callId;
  const ofThatCall = exchanges.filter((exchange) => callId && exchange.callId === callId);
  return {
    order,
    from: Math.min(...times),
    to: Math.max(...times),
    sentAt: Math.min(...exchanges.map(({ sentAt }) => sentAt)),
    admittedBy: Math.min(...ofThatCall.map(({ endedAt }) => endedAt)),
  };
}
