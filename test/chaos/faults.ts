import { sleep } from "@onetake/deadline";
import { signalIfAlive } from "@onetake/process";
import { LEASE_MS } from "./cluster.ts";

/** Mostly shorter than a lease, and now and then longer than a lease and its margin. */
const outageMs = (random) =>
  random.chance(0.25) ? random.between(LEASE_MS, 2.5 * LEASE_MS) : random.between(100, 1000);

const replace = (signal) => async (post) => {
  await post.vacate(signal);
  await post.fill();
  return true;
};

const freezeNode = (post, random) => post.freeze(outageMs(random));

/** Acts on one process of that role in a worker's sandboxes. */
const inside = (role, act) => async (post, random) => {
  const victim = random.pick(post.processes().filter((each) => each.role === role));
  return victim !== undefined && act(victim.pid, random);
};

const kill = (pid) => signalIfAlive(pid, "SIGKILL");

async function freeze(pid, random) {
  const wasAlive = signalIfAlive(pid, "SIGSTOP");
  await sleep(outageMs(random));
  signalIfAlive(pid, "SIGCONT");
  return wasAlive;
}

async function restartRedis({ redis }, random) {
  await redis.kill();
  await sleep(outageMs(random));
  await redis.start();
  return true;
}

/** Each kind: its weight, what it strikes, and how. It resolves once healed, with whether it fired. */
export const FAULTS = {
  "kill API node": [3, "apis", replace("SIGKILL")],
  "drain API node": [1, "apis", replace("SIGTERM")],
  "freeze API node": [5, "apis", freezeNode],
  "kill worker": [2, "workers", replace("SIGKILL")],
  "drain worker": [1, "workers", replace("SIGTERM")],
  "freeze worker": [4, "workers", freezeNode],
  "kill executor": [4, "workers", inside("executor", kill)],
  "freeze executor": [4, "workers", inside("executor", freeze)],
  "kill Chromium": [3, "workers", inside("chromium", kill)],
  "freeze Chromium": [4, "workers", inside("chromium", freeze)],
  "restart Redis": [2, "servers", restartRedis],
  "cut connections": [16, "posts", ({ proxy }) => proxy.cut()],
  "drop replies": [20, "posts", ({ proxy }, random) => proxy.dropReplies(random.between(20, 300))],
  "delay replies": [
    10,
    "posts",
    ({ proxy }, random) => proxy.delayReplies(random.between(20, 900)),
  ],
  "deliver commands late": [
    16,
    "posts",
    ({ proxy }, random) => proxy.deliverLate(random.between(20, 300), random.between(60, 1500)),
  ],
  "partition node": [4, "posts", ({ proxy }, random) => proxy.partition(outageMs(random))],
};

/**
 * Strikes until `isOver()` and until every kind has fired, then waits for all to heal. Faults overlap,
 * but a target takes one at a time. Gives those that fired, as `{ kind, target, from, to }`.
 */
export async function strike(cluster, perMinute, randomFor, isOver) {
  const targets = { ...cluster, servers: [{ name: "redis", redis: cluster.redis }] };
  const weights = Object.fromEntries(Object.entries(FAULTS).map(([kind, [n]]) => [kind, n]));
  const fired = [];
  const underWay = new Map();
  const unfired = () =>
    Object.keys(FAULTS).filter((kind) => !fired.some((fault) => fault.kind === kind));

  let failure;
  for (let number = 0; !failure && (!isOver() || unfired().length > 0); number++) {
    const random = randomFor(number);
    await sleep(random.between(0, (2 * 60_000) / perMinute));
    const kind = isOver() ? random.pick(unfired()) : random.weighted(weights);
    if (!kind) break;
    const [, group, act] = FAULTS[kind];
    const target = random.shuffled(targets[group]).find((each) => !underWay.has(each));
    if (!target) continue;
    const from = Date.now();
    const healed = Promise.resolve(act(target, random)).then(
      (hasFired) => {
        if (hasFired) fired.push({ kind, target: target.name, from, to: Date.now() });
        underWay.delete(target);
      },
      (error) => {
        failure = error;
      },
    );
    underWay.set(target, healed);
  }
  await Promise.all(underWay.values());
  if (failure) throw failure;
  return fired;
}
