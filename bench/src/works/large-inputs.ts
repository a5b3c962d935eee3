import { strict as assert } from "node:assert";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { medianMs, timed, type Work } from "../measure.ts";
import { type Onetake, startOnetake } from "../onetake.ts";
import type { Site } from "../pages.ts";
import { ms, row } from "../report.ts";

const MiB = 2 ** 20;

/** Times the work at a tenth of its size and at its size. Cost in step with the input is 10 times at most. */
async function atTwoSizes(
  label: string,
  size: number,
  work: (size: number) => Work,
  count = 3,
): Promise<void> {
  const tenth = await medianMs(count, work(Math.floor(size / 10)));
  row(label, ms(tenth), ms(await medianMs(count, work(size))));
}

async function inParallel(count: number, work: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const caller = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: 64 }, caller));
}

export async function largeInputs(site: Site): Promise<void> {
  const onetake = await startOnetake();
  const session = await onetake.stack.api.session({ start_url: `${site.url}/small` });
  const at = (route: string): string => `/browsers/${session}/${route}`;

  await atTwoSizes(
    "A 16 MiB result, one string",
    16 * MiB - 2,
    (size) => async () =>
      assert.equal(
        (await onetake.execute(session, `return "x".repeat(${size})`)).result.length,
        size,
      ),
  );
  await atTwoSizes("A 16 MiB result, 400,000 objects", 400_000, (size) => async () => {
    const code = `return Array.from({ length: ${size} }, (_, id) => ({ id, name: "order number " + id % 1000 }))`;
    assert.equal((await onetake.execute(session, code)).result.length, size);
  });
  for (const [language, first] of [
    ["JavaScript", "let sum = 0;"],
    ["TypeScript", "let sum: number = 0;"],
  ]) {
    await atTwoSizes(`8 MiB of ${language}`, 380_000, (size) => async (index) => {
      const code = `${first}\n${"sum += Math.abs(-1);\n".repeat(size)}return sum + ${index}`;
      assert.equal((await onetake.execute(session, code)).result, size + index);
    });
  }
  const bytes = randomBytes(64 * MiB);
  await atTwoSizes(
    "A 64 MiB file: up, read by code, and down",
    bytes.length,
    (size) => async () => {
      const file = bytes.subarray(0, size);
      await onetake.send("PUT", at("files/large.bin"), file, {
        "content-type": "application/octet-stream",
      });
      assert.equal(
        (
          await onetake.execute(
            session,
            "return (await import('node:fs')).readFileSync('large.bin').length",
          )
        ).result,
        size,
      );
      assert.ok((await onetake.send("GET", at("files/large.bin"))).bytes.equals(file));
    },
  );
  await atTwoSizes("A batch of 1,000 steps", 1000, (size) => async () => {
    const steps = Array(size).fill({ action: "get", what: "text", selector: "h1" });
    assert.equal((await onetake.call(at("batch"), { steps })).executed, size);
  });
  await atTwoSizes(
    "A replay of 1,000 steps",
    1000,
    (size) => async () =>
      assert.equal(
        (
          await onetake.call(at("replay"), {
            script: 'is visible role=heading label="Hello"\n'.repeat(size),
          })
        ).executed,
        size,
      ),
  );
  for (const [label, step] of [
    ["loading it", { action: "goto", url: `${site.url}/heavy` }],
    ["a snapshot", { action: "snapshot" }],
    ["a click", { action: "click", selector: "text=Pay 4999" }],
    ["a screenshot", { action: "screenshot", name: "page.png" }],
  ] as const) {
    row(
      `A page of 5,000 table rows: ${label}`,
      "",
      ms(await medianMs(3, () => onetake.call(at("actions"), step))),
    );
  }
  const script = 'click label="Pay 4999"';
  row(
    "A page of 5,000 table rows: a click by `label=`",
    "",
    ms(await medianMs(3, () => onetake.call(at("replay"), { script }))),
  );
  await onetake.stack.stop();
}

async function wakingMs(
  onetake: Onetake,
  site: Site,
  session: string,
  callers: number,
): Promise<number> {
  const gate = `callers-${callers}`;
  const code = `await fetch("${site.url}/gate/${gate}")`;
  const answers = Promise.all(
    Array.from({ length: callers }, () => onetake.execute(session, code, gate)),
  );
  const replays = async (): Promise<number> =>
    (await onetake.stack.api.get(`/calls?idempotency_key=${gate}`)).body[0]?.replays;
  while ((await replays()) !== callers - 1) await sleep(100);
  await site.seen(`/gate/${gate}`);
  return timed(() => {
    site.open(gate);
    return answers;
  });
}

/** What a request costs when a tenant has a tenth of the most that it may, and when it has the most. */
export async function largeNumbers(site: Site): Promise<void> {
  const onetake = await startOnetake({ settings: { SLOTS: 1 } });
  const { send, stack } = onetake;
  const session = await stack.api.session();
  const expect = async (status: number, ...request: Parameters<typeof send>): Promise<void> =>
    assert.equal((await send(...request)).status, status);
  const call = (): Promise<number> => medianMs(1000, () => onetake.execute(session, "return 1"));
  await call();
  const waking = [
    await wakingMs(onetake, site, session, 100),
    await wakingMs(onetake, site, session, 1000),
  ];
  row("Waking 1,000 callers of one key", ...waking.map(ms));

  const figures: Record<string, string[]> = {};
  const note = (label: string, value: number): void => {
    figures[label] = [...(figures[label] ?? []), ms(value)];
  };
  for (const [sessions, queued] of [
    [999, 9990],
    [9000, 90_000],
  ]) {
    await inParallel(sessions, () => expect(200, "POST", "/browsers", "{}"));
    // The one slot is the session's, so these stay queued for as long as it is in use.
    await inParallel(queued, async (index) => {
      await expect(202, "POST", "/execute", '{"code":"1"}', { prefer: "respond-async" });
      if (index % 5000 === 0) await onetake.execute(session, "return 1");
    });
    note("A call, beside 10,000 sessions and 100,000 queued calls", await call());
    note("A page of those sessions", await medianMs(20, () => expect(200, "GET", "/browsers")));
    note(
      "A search of those sessions",
      await medianMs(5, () => expect(200, "GET", "/browsers?query=nothing")),
    );
    note("A page of that history", await medianMs(20, () => expect(200, "GET", "/calls")));
    note(
      "Finding a key in that history",
      await medianMs(5, () => expect(200, "GET", "/calls?idempotency_key=callers-100")),
    );
    note("`/metrics`", await medianMs(20, () => stack.api.as("admin").get("/metrics")));
  }
  for (const [label, cells] of Object.entries(figures)) row(label, ...cells);
  await stack.stop();
}
