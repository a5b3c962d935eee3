import Kernel from "@onkernel/sdk";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { PREFIX, startStack } from "./fixtures/stack.ts";

const GRACE_MS = 1500;

let site, stack, one, two, session;

beforeAll(async () => {
  site = await startSite();
  stack = await startStack({ apis: 2, settings: { GRACE_MS } });
  [one, two] = stack.apis;
  session = await one.session();
  await one.run(session, "return 1");
});
afterAll(async () => {
  site.close();
  await stack.stop();
});

/** Code whose run the site counts as `/gate/NAME`, and which ends when that gate is opened. */
const gated = (name) =>
  `await fetch("${site.url}/gate/${name}"); await fetch("${site.url}/after/${name}"); return Math.random()`;
const counted = (name) => `await fetch("${site.url}/run/${name}"); return Math.random()`;

const entryOf = async (key) => (await two.get(`/calls?idempotency_key=${key}`)).body[0];

/** A caller that can hang up. */
function leaver(api, code, key) {
  const controller = new AbortController();
  const pending = api.execute(session, code, {}, { key, signal: controller.signal });
  return () => {
    controller.abort();
    return expect(pending).rejects.toThrow("aborted");
  };
}

describe("one key", () => {
  test("from forty callers on two replicas is one run and one body", async () => {
    const callers = Array.from({ length: 40 }, (_, index) =>
      stack.apis[index % 2].execute(session, gated("forty"), {}, { key: "forty" }),
    );
    await expect.poll(async () => (await entryOf("forty"))?.replays).toBe(39);
    site.open("forty");
    const responses = await Promise.all(callers);

    expect(site.count("/gate/forty")).toBe(1);
    expect(responses[0].body.success).toBe(true);
    expect(new Set(responses.map(({ status, text }) => `${status} ${text}`)).size).toBe(1);
    expect(
      responses.filter(({ headers }) => headers.get("idempotent-replayed") === "true"),
    ).toHaveLength(39);
  });

  test("is the same call however the request is spelled, addressed or waited for", async () => {
    const code = counted("spelling");
    const first = await one.execute(session, code, { args: { a: 1, b: 2 } }, { key: "spelling" });
    const respelled = `{ "args": {"b": 2.0, "a": 1}, "timeout_sec": 60, "queue_timeout_sec": 9, "code": ${JSON.stringify(code)} }`;
    for (const address of [first.body.session_id, session.toUpperCase()]) {
      const again = await two.post(`/browsers/${address}/playwright/execute`, respelled, {
        key: '"spelling"',
      });
      expect(again.text).toBe(first.text);
    }
    expect(site.count("/run/spelling")).toBe(1);
  });

  test("with another request is refused", async () => {
    await one.run(session, "return 1", {}, { key: "reused" });
    const { status, body } = await two.execute(session, counted("reused"), {}, { key: "reused" });
    expect([status, body.code, body.dispatched]).toEqual([422, "idempotency_key_reused", "no"]);
    expect(site.count("/run/reused")).toBe(0);
  });

  test("keeps a failure as it keeps a success", async () => {
    const code = `await fetch("${site.url}/run/failure"); throw new Error("declined " + Math.random())`;
    const first = await one.execute(session, code, {}, { key: "failure" });
    expect(first.body).toMatchObject({
      success: false,
      error_code: "exception",
      dispatched: "yes",
    });
    expect((await two.execute(session, code, {}, { key: "failure" })).text).toBe(first.text);
    expect(site.count("/run/failure")).toBe(1);
  });

  test("outlives its session, also when the name is taken anew", async () => {
    const name = await one.session();
    const first = await one.execute(name, counted("outlive"), {}, { key: "outlive" });
    await one.delete(`/browsers/${name}`);
    const retry = (address) => two.execute(address, counted("outlive"), {}, { key: "outlive" });
    expect((await retry(name)).text).toBe(first.text);
    expect((await retry(first.body.session_id)).text).toBe(first.text);
    await one.session({ name });
    expect((await retry(name)).text).toBe(first.text);
    expect(site.count("/run/outlive")).toBe(1);
  });

  test("runs a throwaway call once", async () => {
    const body = { code: `await page.goto("${site.url}/throwaway"); return page.title()` };
    const [a, b] = await Promise.all(
      stack.apis.map((api) => api.post("/execute", body, { key: "throwaway" })),
    );
    expect(a.body).toMatchObject({ success: true, result: "throwaway" });
    expect(b.text).toBe(a.text);
    expect(site.count("/throwaway")).toBe(1);
  });

  test("keeps a large answer byte for byte", async () => {
    const code = "return Array.from({ length: 200_000 }, Math.random)";
    const first = await one.execute(session, code, {}, { key: "large" });
    expect(first.body.result).toHaveLength(200_000);
    expect((await two.execute(session, code, {}, { key: "large" })).bytes.equals(first.bytes)).toBe(
      true,
    );
  });
});

describe("a caller that leaves", () => {
  test("and retries on the other replica gets the result of the one run", async () => {
    const leave = leaver(one, gated("retry"), "retry");
    await site.seen("/gate/retry");
    await leave();
    const retry = two.execute(session, gated("retry"), {}, { key: "retry" });
    await expect.poll(async () => (await entryOf("retry")).replays).toBe(1);
    site.open("retry");
    expect((await retry).body).toMatchObject({ success: true, result: expect.any(Number) });
    expect(site.count("/gate/retry")).toBe(1);
  });

  test("cancels nothing while another stays", async () => {
    const slow = `await fetch("${site.url}/run/stay"); await new Promise((done) => setTimeout(done, ${2 * GRACE_MS})); return "done"`;
    const leave = leaver(one, slow, "stay");
    await site.seen("/run/stay");
    const stayer = two.execute(session, slow, {}, { key: "stay" });
    await expect.poll(async () => (await entryOf("stay")).replays).toBe(1);
    await leave();
    expect((await stayer).body).toMatchObject({ success: true, result: "done" });
    expect(site.count("/run/stay")).toBe(1);
  });

  test("for good has its running call stopped after the grace period, and not before", async () => {
    const leave = leaver(one, gated("abandon"), "abandon");
    await site.seen("/gate/abandon");
    const leftAt = performance.now();
    await leave();
    const { call_id } = await entryOf("abandon");
    expect((await two.get(`/calls/${call_id}?wait=30`)).body.state).toBe("settled");
    expect(performance.now() - leftAt).toBeGreaterThan(GRACE_MS);

    site.open("abandon");
    const retry = await two.run(session, gated("abandon"), {}, { key: "abandon" });
    expect(retry).toMatchObject({
      call_id,
      success: false,
      error_code: "cancelled",
      dispatched: "unknown",
    });
    await two.run(session, "return 1");
    expect([site.count("/gate/abandon"), site.count("/after/abandon")]).toEqual([1, 0]);
  });

  test("in the queue never runs, and its retry runs fresh", async () => {
    const blocker = one.run(session, gated("blocker"));
    await site.seen("/gate/blocker");
    const leave = leaver(one, counted("queued"), "queued");
    await expect.poll(async () => (await entryOf("queued"))?.state).toBe("queued");
    await leave();
    const { call_id } = await entryOf("queued");
    expect((await two.get(`/calls/${call_id}?wait=30`)).body.state).toBe("released");
    site.open("blocker");
    await blocker;
    await one.run(session, "return 1");
    expect(site.count("/run/queued")).toBe(0);

    const retry = await two.execute(session, counted("queued"), {}, { key: "queued" });
    expect([retry.body.success, retry.headers.has("idempotent-replayed")]).toEqual([true, false]);
    expect(site.count("/run/queued")).toBe(1);
  });

  test("without a key is stopped with no grace", async () => {
    const patient = await stack.addApi({ GRACE_MS: 600_000 });
    const leave = leaver(patient, gated("unkeyed"));
    await site.seen("/gate/unkeyed");
    await leave();
    await expect
      .poll(async () => (await two.get(`/calls?session=${session}&limit=1`)).body[0])
      .toMatchObject({ state: "settled", error_code: "cancelled" });
    await stack.apis.pop().kill();
  });
});

describe("a call that waits", () => {
  test("past queue_timeout_sec is released, and a full session refuses only new keys", async () => {
    const blocker = one.run(session, gated("full"));
    await site.seen("/gate/full");
    const late = await two.execute(
      session,
      counted("late"),
      { queue_timeout_sec: 0.2 },
      { key: "late" },
    );
    expect([late.status, late.body.code, late.body.dispatched]).toEqual([
      503,
      "queue_timeout",
      "no",
    ]);

    for (let index = 0; index < 31; index++) {
      expect(
        (await one.execute(session, "return 1", {}, { key: `full-${index}`, async: true })).status,
      ).toBe(202);
    }
    const refused = await two.execute(session, counted("late"), {}, { key: "late" });
    expect([refused.status, refused.body.code, refused.headers.get("retry-after")]).toEqual([
      429,
      "too_many_calls",
      "1",
    ]);
    const attached = two.execute(session, "return 1", {}, { key: "full-30" });
    await expect.poll(async () => (await entryOf("full-30")).replays).toBe(1);

    site.open("full");
    await blocker;
    expect((await attached).body.result).toBe(1);
    expect(site.count("/run/late")).toBe(0);
    expect((await two.run(session, counted("late"), {}, { key: "late" })).success).toBe(true);
  });

  test("is answered although its wake-up was dropped", async () => {
    const { client } = stack.redis;
    const answer = one.run(session, gated("deaf"), {}, { key: "deaf" });
    await site.seen("/gate/deaf");
    // No client may subscribe from here on, and those that had are cut off.
    await client.acl("SETUSER", "default", "-subscribe");
    await client.client("KILL", "TYPE", "pubsub");
    try {
      site.open("deaf");
      expect((await answer).success).toBe(true);
      // This one's offer to the worker is dropped too, so it goes by its job.
      expect((await one.run(session, "return 2")).result).toBe(2);
      expect(await client.pubsub("NUMSUB", `${PREFIX}ended`)).toEqual([`${PREFIX}ended`, 0]);
    } finally {
      await client.acl("SETUSER", "default", "+subscribe");
      await client.client("KILL", "TYPE", "normal");
    }
  });

  test.each([
    ["a session's", () => `/browsers/${session}/playwright/execute`],
    ["a throwaway", () => "/execute"],
  ])("%s call runs although its replica died between claim and enqueue", async (label, path) => {
    const name = label.replace(/\W/g, "");
    // This replica may claim, but Redis refuses it BullMQ's keys, so it dies with no job enqueued.
    const keys = ["", "[a-ik-z]*"].map((rest) => `~${PREFIX}${rest}`);
    await stack.redis.client.acl(
      "SETUSER",
      "jobless",
      "on",
      ">secret",
      "allchannels",
      "+@all",
      ...keys,
    );
    const doomed = await stack.addApi({
      REDIS_URL: stack.redis.url.replace("//", "//jobless:secret@"),
      GRACE_MS: 30_000,
    });
    for (const node of [one, two, stack.workers[0]]) node.signal("SIGSTOP");
    // Nor may the worker hear the claim's own offer, which leaves only the sweeper.
    await stack.redis.client.client("KILL", "TYPE", "pubsub");
    const lost = doomed.post(path(), { code: counted(name) }, { key: name }).catch(() => "lost");
    await doomed.logged("A job could not be enqueued");
    await stack.apis.pop().kill();
    expect([await lost, site.count(`/run/${name}`)]).toEqual(["lost", 0]);
    for (const node of [one, two, stack.workers[0]]) node.signal("SIGCONT");

    const retry = await two.post(path(), { code: counted(name) }, { key: name });
    expect([retry.body.success, retry.headers.get("idempotent-replayed")]).toEqual([true, "true"]);
    expect(site.count(`/run/${name}`)).toBe(1);
  });
});

describe("Kernel's SDK", () => {
  const kernel = (options) => new Kernel({ baseURL: one.url, apiKey: one.apiKey, ...options });

  test("creates, retrieves, lists and deletes browsers", async () => {
    const { browsers } = kernel();
    const made = [];
    for (const name of ["k1", "k2", "k3"])
      made.push(await browsers.create({ name, headless: true, tags: { by: "sdk" } }));
    expect(await browsers.retrieve(made[0].session_id)).toEqual(made[0]);
    const listed = [];
    for await (const { name } of browsers.list({ limit: 2, tags: { by: "sdk" } }))
      listed.push(name);
    expect(listed).toEqual(["k3", "k2", "k1"]);
    await browsers.deleteByID(made[0].session_id);
    await expect(browsers.retrieve("k1")).rejects.toMatchObject({ status: 404 });
  });

  test("with a key and a timeout shorter than the code gets the one run's result", async () => {
    const { playwright } = kernel({ timeout: 500, maxRetries: 8 }).browsers;
    const answer = playwright.execute(
      session,
      { code: gated("sdk") },
      { headers: { "Idempotency-Key": "sdk" } },
    );
    await expect.poll(async () => (await entryOf("sdk"))?.replays).toBeGreaterThan(0);
    site.open("sdk");
    expect(await answer).toMatchObject({ success: true, result: expect.any(Number) });
    expect(site.count("/gate/sdk")).toBe(1);
  });

  test("with no key is refused its retry", async () => {
    await one.run(session, "return 1");
    const answer = kernel({ timeout: 1500 }).browsers.playwright.execute(session, {
      code: gated("sdk-unkeyed"),
    });
    await expect(answer).rejects.toMatchObject({
      status: 409,
      error: { code: "unkeyed_retry", hint: expect.stringContaining("Idempotency-Key") },
    });
    expect(site.count("/gate/sdk-unkeyed")).toBe(1);
  });
});
