import { expect, onTestFinished, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

test("a worker that thaws does not send what lost code had handed to it", async () => {
  const site = await startSite();
  const stack = await startStack({ settings: { LEASE_MS: 2500 } });
  onTestFinished(() => Promise.all([site.close(), stack.stop()]));
  const [worker] = stack.workers;
  const session = await stack.api.session({ on_restart: "continue" });
  const code = `await (await fetch("${site.url}/ready")).text();
    await new Promise((resolve) => setTimeout(resolve, 1500));
    await fetch("${site.url}/order", { method: "POST" })`;
  const pending = stack.api.run(session, code);
  await site.seen("/ready");
  // By the time that this is answered, the worker has passed on the site's reply.
  await fetch(`${worker.url}/healthz`);
  worker.signal("SIGSTOP");
  expect((await pending).error_code).toBe("worker_lost");
  const ordersWhenLost = site.count("/order");

  worker.signal("SIGCONT");
  expect((await stack.api.run(session, "return 1")).success).toBe(true);
  expect(site.count("/order")).toBe(ordersWhenLost);
});
