// Shows the promise on local processes. It fails if what it says is not so.
import assert from "node:assert/strict";
import { once } from "node:events";
import { Onetake } from "onetake";
import { Fleet } from "./fleet.js";
import { openShop } from "./shop.js";

const heading = (text) => console.log(`\n${text}`);
const say = (text) => console.log(`   ${text}`);

async function show(fleet) {
  heading("Starting Redis, two API replicas, a worker and a shop.");
  const [shop] = await Promise.all([openShop(), fleet.startRedis()]);
  const [a, b, worker] = await Promise.all(["api", "api", "worker"].map((role) => fleet.add(role)));
  const onetake = new Onetake({ url: b.url, apiKey: fleet.apiKey });
  const session = await onetake.sessions.open("shop", { on_restart: "continue" });
  const visit = `await page.goto("${shop.url}");`;
  const read = `return page.textContent("h1");`;
  const login = await session.execute(`${visit} await page.click("button"); ${read}`);
  say(`The browser signs in: "${login.result}", durability: ${login.durability}.`);

  heading("1. A caller times out, and retries on the other replica.");
  const order = (replica, signal) =>
    fetch(`${replica.url}/browsers/shop/playwright/execute`, {
      method: "POST",
      headers: { authorization: `Bearer ${fleet.apiKey}`, "idempotency-key": "order-1042" },
      body: JSON.stringify({ code: `await page.click("text=Buy"); ${read}` }),
      signal,
    });
  say("Replica A is asked to click Buy, with Idempotency-Key: order-1042.");
  await assert.rejects(order(a, AbortSignal.timeout(1500)), { name: "TimeoutError" });
  say("The checkout is slow. After 1.5 s the caller gives up, and sends it again to replica B.");
  const retry = await order(b);
  const { result } = await retry.json();
  say(
    `Replica B answers "${result}", Idempotent-Replayed: ${retry.headers.get("idempotent-replayed")}.`,
  );
  say(`Orders, by the shop's own count: ${shop.orders}`);
  assert.deepEqual([result, shop.orders], ["Order 1 placed", 1]);

  heading("2. The worker is killed, with its browser.");
  worker.process.kill("SIGKILL");
  await once(worker.process, "exit");
  say(
    `kill -9 ${worker.process.pid}. Another worker starts, and takes over when the lease runs out.`,
  );
  await fleet.add("worker");
  const later = await session.execute(`${visit} ${read}`);
  say(`The page says "${later.result}", in browser generation ${later.generation}.`);
  say(`By the shop's own count: ${shop.logins} login, ${shop.orders} order.`);
  assert.deepEqual(
    [later.result, later.restored, shop.logins, shop.orders],
    ["Signed in", true, 1, 1],
  );
}

const fleet = new Fleet();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.once(signal, () => fleet.stop().then(() => process.exit(1)));
}
try {
  await show(fleet);
} finally {
  await fleet.stop();
}
