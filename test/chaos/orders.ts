/** Longer than a waiting caller's presence and the grace period, so it lives only by being refreshed. */
const LONG_MS = 7500;

/**
 * One keyed request, and all that became of it. Its code reports each `mark` to the site, with the
 * time and with a number drawn afresh, which tells a second run from a request that came twice.
 */
export function newOrder(key, { session, lane }, siteUrl, random) {
  const effect = (mark) =>
    `await (await fetch("${siteUrl}/effect?key=${key}&mark=${mark}&at=" + Date.now() + "&run=" + Math.random(), { method: "POST" })).text();`;
  const pause = (ms) => `await new Promise((resolve) => setTimeout(resolve, ${ms}));`;
  const shape = random.weighted(SHAPES_BY_LANE[session ? lane : "throwaway"]);
  const order = { key, session, lane, shape, marks: ["begin"], exchanges: [] };

  function code(between) {
    if (between) order.marks.push("end");
    return effect("begin") + (between ? between + effect("end") : "");
  }
  function execute(between) {
    const body = { code: `${code(between)} return Math.random()`, timeout_sec: 20 };
    if (!session) return { path: "/execute", body };
    return { path: `/browsers/${session}/playwright/execute`, body: { ...body, executor: lane } };
  }
  const cell = (between) => ({
    path: `/browsers/${session}/repl`,
    body: { code: `${code(between)} Math.random()`, timeout_sec: 20 },
  });
  const send = lane === "repl" ? cell : execute;

  const requests = {
    quick: () => send(),
    slow: () => send(pause(random.between(1, 120))),
    long: () => send(pause(LONG_MS)),
    // Past the sizes at which a task and an answer travel by other ways.
    large: () => {
      const { path, body } = execute();
      const padding = `/* ${"x".repeat(70_000)} */`;
      return { path, body: { ...body, code: `${padding} ${body.code} + "x".repeat(300000)` } };
    },
    store: () =>
      execute(`if (!page.url().startsWith("${siteUrl}")) await page.goto("${siteUrl}");
        await page.evaluate(() => localStorage.setItem("${key}", "1"));`),
    file: () => execute(`await (await import("node:fs/promises")).writeFile("${key}", "${key}");`),
    batch() {
      order.marks = ["step-1", "step-2"];
      const steps = order.marks.map((mark) => ({ action: "evaluate", code: effect(mark) }));
      return { path: `/browsers/${session}/batch`, body: { steps, timeout_sec: 20 } };
    },
  };
  return Object.assign(order, requests[shape]());
}

const SHAPES_BY_LANE = {
  default: { quick: 840, slow: 30, store: 60, batch: 60, file: 5, large: 5 },
  side: { quick: 970, slow: 27, long: 3 },
  repl: { quick: 970, slow: 30 },
  throwaway: { quick: 1, slow: 1 },
};
