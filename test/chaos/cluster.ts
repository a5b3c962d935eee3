import { sleep } from "@onetake/deadline";
import { startRedisProcess } from "../fixtures/redis.ts";
import { startStack } from "../fixtures/stack.ts";
import { startFaultProxy } from "./fault-proxy.ts";
import { processesOf } from "./roles.ts";

export const LEASE_MS = 3000;
export const GRACE_MS = 1000;
export const DURABLE_REDIS = ["--appendonly", "yes", "--appendfsync", "always"];

/**
 * Two API replicas and two workers, each reaching Redis through a proxy of its own. A post is one
 * of those four places, and outlasts the processes that fill it.
 */
export async function startCluster() {
  const redis = await startRedisProcess(DURABLE_REDIS);
  const settings = { LEASE_MS, GRACE_MS, SLOTS: 4, MAX_SESSION_FILES: 2000 };
  const stack = await startStack({ redis, settings, apis: 0, workers: 0 });
  const seenProcesses = new Set();
  const surprises = [];

  async function openPost(role, number) {
    const proxy = await startFaultProxy(redis.port);
    const post = {
      name: `${role} ${number}`,
      proxy,
      async fill() {
        const overrides = { REDIS_URL: proxy.url };
        const node = await (role === "api" ? stack.addApi(overrides) : stack.addWorker(overrides));
        post.node = node;
        node.exited.then((end) => {
          if (post.node === node) surprises.push(`${post.name} ended by itself (${end})`);
        });
      },
      /** Resolves with how its process ended. */
      vacate(signal) {
        const { node } = post;
        post.processes();
        post.node = undefined;
        return node.kill(signal);
      },
      /** The processes under its node, which are remembered so that none can outlive it unseen. */
      processes() {
        const found = processesOf(post.node);
        for (const { identity } of found) seenProcesses.add(identity);
        return found;
      },
      async freeze(ms) {
        post.node.signal("SIGSTOP");
        post.isFrozen = true;
        await sleep(ms);
        post.isFrozen = false;
        return post.node.signal("SIGCONT");
      },
    };
    return post;
  }

  const apis = await Promise.all([1, 2].map((number) => openPost("api", number)));
  const workers = await Promise.all([1, 2].map((number) => openPost("worker", number)));
  const posts = [...apis, ...workers];
  async function stop() {
    for (const post of posts) post.node = undefined;
    await stack.stop();
    for (const { proxy } of posts) proxy.close();
  }
  await Promise.all(posts.map((post) => post.fill())).catch(async (error) => {
    await stop();
    throw error;
  });
  return { stack, redis, apis, workers, posts, seenProcesses, surprises, stop };
}
