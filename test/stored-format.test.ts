import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startRedis } from "./fixtures/redis.ts";
import { dumpKeys, loadKeys } from "./fixtures/redis-dump.ts";
import { inPage, putToSleep, succeed } from "./fixtures/saving.ts";
import { startStack } from "./fixtures/stack.ts";

// Each file there is what one version left in Redis. Later versions add files and change none.
const FOLDER = new URL("./fixtures/stored/", import.meta.url);
const { RECORD_STORED_FORMAT } = process.env;

const SESSION = "shopper";
const TAB = "data:text/html,<title>parked</title>";
const VISIT = `await page.route("**", (route) => route.fulfill({ contentType: "text/html", body: "" }));
  await page.goto("https://shop.test/");`;
const KEYED = [
  [`/browsers/${SESSION}/playwright/execute`, { code: "return Math.random()" }, "on-a-session"],
  ["/execute", { code: `(await import("node:fs")).writeFileSync("a.txt", "call's")` }, "throwaway"],
];

async function record(name) {
  const { api, redis, workers, stop } = await startStack();
  try {
    await api.session({ name: SESSION, timezone: "Asia/Tokyo" });
    await api.put(`/browsers/${SESSION}/files/upload.bin`, Buffer.from([0, 255, 10]));
    const write = inPage(`document.cookie = "sid=1; Secure"; localStorage.a = "local";
      sessionStorage.a = "session"; await put("a", new Map([[1, new Blob(["blob"])]]), "k")`);
    await succeed(api, SESSION, `${VISIT} ${write}; await page.goto("${TAB}")`);
    const answers = [];
    for (const [path, body, key] of KEYED) answers.push((await api.post(path, body, { key })).text);
    await putToSleep(api, SESSION);
    await workers[0].kill("SIGTERM");
    const fixture = { answers, ...(await dumpKeys(redis.client)) };
    writeFileSync(new URL(name, FOLDER), `${JSON.stringify(fixture, null, 2)}\n`);
  } finally {
    await stop();
  }
}

const names = RECORD_STORED_FORMAT ? [`${RECORD_STORED_FORMAT}.json`] : readdirSync(FOLDER);

test.for(names)("opens the data in %s", { timeout: 120_000 }, async (name, { onTestFinished }) => {
  if (RECORD_STORED_FORMAT) await record(name);
  const fixture = JSON.parse(readFileSync(new URL(name, FOLDER), "utf8"));
  const redis = await startRedis();
  await loadKeys(redis.client, fixture);
  const { api, stop } = await startStack({ redis });
  onTestFinished(stop);

  for (const [index, [path, body, key]] of KEYED.entries()) {
    const replay = await api.post(path, body, { key });
    expect(replay.headers.get("idempotent-replayed")).toBe("true");
    expect(replay.text).toBe(fixture.answers[index]);
    expect((await api.post(path, { code: "return 2" }, { key })).status).toBe(422);
  }
  expect((await api.get(JSON.parse(fixture.answers[1]).files[0].url)).text).toBe("call's");
  expect((await api.get("/browsers")).body).toMatchObject([{ name: SESSION, status: "asleep" }]);

  const read = inPage(`return [document.cookie, localStorage.a, sessionStorage.a,
    await (await get("a", "k")).get(1).text(), Intl.DateTimeFormat().resolvedOptions().timeZone]`);
  const answer = await succeed(
    api,
    SESSION,
    `const title = await page.title(); ${VISIT}
    return [title, [...(await import("node:fs")).readFileSync("upload.bin")], ${read}]`,
  );
  expect(answer).toMatchObject({
    restored: true,
    result: ["parked", [0, 255, 10], ["sid=1", "local", "session", "blob", "Asia/Tokyo"]],
  });
});
