import { execFileSync } from "node:child_process";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";
import { STEP_PAGES } from "./fixtures/step-pages.ts";
import { openSession } from "./fixtures/step-session.ts";

let stack;
let site;
let session;

beforeAll(async () => {
  [stack, site] = await Promise.all([startStack(), startSite(STEP_PAGES)]);
  session = await openSession(stack);
});

afterAll(async () => {
  site?.close();
  await stack?.stop();
});

const goto = (path) => ({ action: "goto", url: site.url + path });
const evaluate = (code) => ({ action: "evaluate", code });

function probe(video) {
  const args = "-v error -show_format -show_streams -of json -".split(" ");
  const { format, streams } = JSON.parse(execFileSync("ffprobe", args, { input: video }));
  return { ...streams[0], seconds: Number(format.duration) };
}

/** The colours that fill a video's frames, in the order in which they first appear. */
function coloursOf(video) {
  const args = "-v error -i - -vf scale=1:1 -f rawvideo -pix_fmt rgb24 -".split(" ");
  const pixels = execFileSync("ffmpeg", args, { input: video });
  const digits = Array.from(pixels, (level) => (level > 127 ? "f" : "0")).join("");
  return [...new Set(digits.match(/.../g))];
}

async function samplesLater(of, count) {
  const samples = async () => (await of.data("audio_status")).rms_dbfs.length;
  const wanted = (await samples()) + count;
  await expect.poll(samples, { interval: 250 }).toBeGreaterThanOrEqual(wanted);
}

test("two sessions at once each have their own requests, sound and video", async () => {
  async function capture(name, colour, code) {
    const own = await openSession(stack, { viewport: { width: 320, height: 240 } });
    await own.data("record_start");
    await own.data("audio_start");
    const answer = await own.batch([
      goto(`/player?${name}`),
      evaluate(`document.documentElement.style.background = "#${colour}"; return ${code}`),
      evaluate(`void (await fetch("/gate/both?${name}"))`),
      { action: "network" },
    ]);
    await samplesLater(own, 3);
    const audio = await own.data("audio_stop");
    const video = await own.getFile((await own.data("record_stop")).file);
    await own.delete();
    return { urls: answer.results[3].data.requests.map(({ url }) => url).join(), audio, video };
  }
  void site.seen("/gate/both", 2).then(() => site.open("both"));
  const [loud, quiet] = await Promise.all([
    capture("loud", "f00", "play('/tone.wav')"),
    capture("quiet", "00f", "0"),
  ]);

  expect(loud.urls).toMatch(/player\?loud.*tone.wav.*both\?loud/);
  expect(loud.urls).not.toContain("quiet");
  expect(quiet.urls).toMatch(/player\?quiet.*both\?quiet/);
  expect(quiet.urls).not.toMatch(/loud|tone/);

  // A sine at half of full scale peaks at -6 dBFS, and its RMS is 3 dB lower.
  expect(loud.audio).toMatchObject({ heard: true, unreadable_sources: 0 });
  expect(Math.abs(Math.max(...loud.audio.peak_dbfs) + 6)).toBeLessThan(2);
  expect(Math.abs(Math.max(...loud.audio.rms_dbfs) + 9)).toBeLessThan(2);
  expect(quiet.audio.heard).toBe(false);
  expect(new Set(quiet.audio.peak_dbfs)).toEqual(new Set([-90]));

  expect(probe(loud.video)).toMatchObject({ codec_name: "vp8", width: 320, height: 240 });
  expect(coloursOf(loud.video).filter((colour) => colour !== "fff")).toEqual(["f00"]);
  expect(coloursOf(quiet.video).filter((colour) => colour !== "fff")).toEqual(["00f"]);
});

test("a recording follows the active tab and outlives a killed executor", async () => {
  await session.batch([goto("/colour#f00")]);
  await session.data("record_start", { name: "tabs" });
  expect((await session.act("record_start")).error_code).toBe("capture_running");
  expect((await session.execute("for (;;);", { timeout_sec: 1 })).error_code).toBe("timeout");
  await session.batch([
    { action: "new_tab", url: `${site.url}/colour#0f0` },
    { action: "wait", ms: 1500 },
  ]);
  const stopped = await session.act("record_stop");
  expect(stopped.files).toMatchObject([{ name: "tabs.webm" }]);
  const video = await session.getFile("tabs.webm");
  expect(coloursOf(video).filter((colour) => colour !== "fff")).toEqual(["f00", "0f0"]);
  expect(probe(video).seconds).toBeGreaterThan(2.4);
  expect(probe(video).seconds * 1000).toBeCloseTo(stopped.data.duration_ms, -3);
  expect((await session.act("record_stop")).error_code).toBe("capture_not_running");
});

test("a muted element is silent, and one of another origin is unreadable", async () => {
  await session.batch([goto("/player"), evaluate("player.muted = true; return play('/tone.wav')")]);
  await session.data("audio_start");
  await samplesLater(session, 2);
  expect(await session.data("audio_status")).toMatchObject({ heard: false, unreadable_sources: 0 });

  const foreign = `player.muted = false; return play("http://localhost:${site.port}/tone.wav")`;
  await session.batch([goto("/player?foreign"), evaluate(foreign)]);
  expect(await session.data("audio_stop")).toMatchObject({ heard: false, unreadable_sources: 1 });
  await session.batch([goto("/blank")]);
});

test("the network log shows no credential", async () => {
  const request = `await fetch("/api?page=2&access_token=s3cr3t&apiKey=s3cr3t", {
    method: "POST", body: "s3cr3t", headers: { authorization: "Bearer s3cr3t" } })`;
  await session.batch([goto("/blank"), evaluate(`void (${request})`)]);
  const { requests } = await session.data("network", { limit: 1000 });
  expect(requests.find(({ method }) => method === "POST")).toMatchObject({
    url: `${site.url}/api?page=2&access_token=[redacted]&apiKey=[redacted]`,
    status: 200,
  });
  expect(JSON.stringify(requests)).not.toContain("s3cr3t");
});

test.each([
  ["record_start", "record start"],
  ["record_stop", "record stop"],
  ["audio_start", "audio probe start"],
  ["audio_status", "audio probe status"],
  ["audio_stop", "audio probe stop"],
])("a composite refuses %s when it reaches it", async (action, command) => {
  const batch = await session.batch([goto("/blank"), { action, retries: 3 }, goto("/unseen")]);
  const replay = await session.replay(`wait 0\n${command}\nopen ${site.url}/unseen`);
  for (const answer of [batch, replay]) {
    expect(answer).toMatchObject({
      error_code: "unsupported_in_composite",
      executed: 1,
      failed_step: { step: 2, dispatched: "no" },
      hint: expect.stringContaining(action),
    });
  }
  expect(replay.divergence.snapshot).toBeUndefined();
  expect(site.count("/unseen")).toBe(0);
  for (const stop of ["record_stop", "audio_stop"]) {
    expect((await session.act(stop)).error_code).toBe("capture_not_running");
  }
});

test("a capture keeps its session awake, and only a close by itself ends it", async () => {
  const own = await openSession(stack, { sleep_after_seconds: 1 });
  const idler = await openSession(stack, { sleep_after_seconds: 2 });
  await own.data("record_start", { name: "last.webm" });
  expect(await own.batch([{ action: "close" }])).toMatchObject({
    error_code: "unsupported_in_composite",
    dispatched: "no",
  });
  await idler.data("wait", { ms: 0 });
  await expect.poll(() => idler.status()).toBe("asleep");
  expect(await own.status()).toBe("awake");

  await own.sleep();
  expect(probe(await own.getFile("last.webm")).seconds).toBeGreaterThan(1.5);
});
