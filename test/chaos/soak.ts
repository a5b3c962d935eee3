import { sleep } from "@onetake/deadline";
import { everyProcess } from "../fixtures/process-tree.ts";
import { startRedisProcess } from "../fixtures/redis.ts";
import { startSite } from "../fixtures/site.ts";
import { startStack } from "../fixtures/stack.ts";
import { processesOf } from "./roles.ts";

const MIB = 2 ** 20;
const SAMPLES = 120;
const CALLS_PER_NAVIGATION = 4;
/** What the last quarter may hold beyond the second. The first is for warming up. */
const GROWTH = { factor: 1.1, slackBytes: 2 * MIB };
/** V8 otherwise grows it to 32 MiB at a moment of its own choosing, which looks like a leak. */
const SMALL_NURSERY = { env: { NODE_OPTIONS: "--max-semi-space-size=2" } };

const PAGE = `<!doctype html><link rel="stylesheet" href="/style"><h1>Page</h1><script>
  document.cookie = "seen=" + Date.now();
  localStorage.seen = Date.now();
  console.log(location.href);
  fetch("/data" + location.search);
</script>`;

/** Navigates one session at an even pace, and gives each process's memory in each quarter of the run. */
export async function runSoak({ minutes, navigations }) {
  const durationMs = minutes * 60_000;
  const site = await startSite({ "/page": PAGE });
  const redis = await startRedisProcess(["--appendonly", "yes"]);
  // Redis can only level off once keys expire as fast as they come.
  const settings = { MAX_KEY_AGE_SEC: Math.ceil(durationMs / 1000 / 20) };
  const stack = await startStack({ redis, settings, apis: 0, workers: 0 });
  try {
    await Promise.all([stack.addApi({}, SMALL_NURSERY), stack.addWorker({}, SMALL_NURSERY)]);
    const visit = await visitor(stack.api, site);
    const samples = [];
    const startedAt = performance.now();
    for (let index = 0; index < navigations; index++) {
      await sleep(startedAt + (durationMs * index) / navigations - performance.now());
      await visit(index);
      // By progress, not by the clock, so that the samples span the run on a slow machine too.
      while (samples.length < ((index + 1) * SAMPLES) / navigations)
        samples.push(await weigh(stack));
    }
    const memory = Object.keys(samples[0]).map((name) => trendOf(name, samples));
    const elapsedMinutes = (performance.now() - startedAt) / 60_000;
    return { memory, navigations: site.count("/page"), elapsedMinutes };
  } finally {
    await stack.stop();
    site.close();
  }
}

async function visitor(api, site) {
  const session = await api.session();
  async function run(code, key) {
    const answer = await api.run(session, code, {}, { key });
    if (!answer.success || answer.generation !== 1) throw new Error(JSON.stringify(answer));
  }
  return async (index) => {
    // Every tenth navigation changes site, and with it the renderer.
    const host = Math.floor(index / 10) % 2 ? "localhost" : "127.0.0.1";
    await run(`await page.goto("http://${host}:${site.port}/page?${index}")`, `goto-${index}`);
    for (let call = 0; call < CALLS_PER_NAVIGATION; call++)
      await run(`return [${index}, await page.textContent("h1")]`, `read-${index}-${call}`);
  };
}

async function weigh({ api, workers: [worker], redis }) {
  const table = everyProcess();
  const inside = processesOf(worker);
  const total = (rows) => rows.reduce((sum, { rssBytes }) => sum + rssBytes, 0);
  return {
    api: total(table.filter(({ pid }) => pid === api.pid)),
    worker: total(table.filter(({ pid }) => pid === worker.pid)),
    executor: total(inside.filter(({ role }) => role === "executor")),
    supervisor: total(inside.filter(({ role }) => role === "supervisor")),
    chromium: total(inside.filter(({ role }) => role === "chromium")),
    redis: Number(/used_memory:(\d+)/.exec(await redis.client.info("memory"))[1]),
  };
}

function trendOf(name, samples) {
  const size = samples.length / 4;
  const quarters = [0, 1, 2, 3].map((quarter) => {
    const bytes = samples.slice(quarter * size, (quarter + 1) * size).map((sample) => sample[name]);
    return bytes.sort((a, b) => a - b)[Math.floor(size / 2)];
  });
  const isLevel = quarters[3] > 0 && quarters[3] <= quarters[1] * GROWTH.factor + GROWTH.slackBytes;
  return { name, quartersMiB: quarters.map((bytes) => bytes / MIB), isLevel };
}
