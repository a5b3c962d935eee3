// biome-ignore-all lint/suspicious/noTemplateCurlyInString: scripts spell their variables so
import { Client } from "@onetake/client";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { createProject } from "./fixtures/project.ts";
import { startSite } from "./fixtures/site.ts";
import { KEYS, startStack } from "./fixtures/stack.ts";

const cookies = (request, response) => {
  response.setHeader("set-cookie", "seen=1");
  const fresh = request.headers.cookie === undefined;
  response.end(fresh && site.count("/flaky") > 1 ? "<p id=ready>Ready</p>" : "<p>Not yet</p>");
};
const [stack, site] = await Promise.all([startStack(), startSite({ "/flaky": cookies })]);
const client = new Client({ url: stack.api.url, apiKey: KEYS.acme });
const project = createProject({ URL: stack.api.url, API_KEY: KEYS.acme });

afterAll(async () => {
  site.close();
  project.remove();
  await stack.stop();
});

const suite = (...args) => project.onetake(["test", "-e", `SITE=${site.url}`, ...args]);
const sessions = async () => (await client.sessions.list()).items;

test("retries in fresh sessions, never retries a refusal, and reports every test", async () => {
  project.write("suite/flaky.ad", "context retries=1\nopen ${SITE}/flaky\nis exists id=ready");
  project.write("suite/deep/<fails>.ad", "open ${SITE}/fails\n\nis exists id=missing");
  project.write("suite/invalid.ad", "context retries=3\nopen ${SITE}/invalid\nswipe left");
  project.write("suite/README.md", "Not a test.");

  const { code, stdout, stderr } = await suite("suite", "--json", "--junit", "reports/junit.xml");
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    flaky: 1,
    failed: 2,
    tests: [
      { attempts: [{ failure: { message: expect.stringContaining("suite/deep/<fails>.ad:3") } }] },
      { path: "suite/flaky.ad", status: "flaky", attempts: [{ failure: {} }, { warnings: [] }] },
      { path: "suite/invalid.ad", attempts: [{ failure: { code: "script_invalid" } }] },
    ],
  });
  expect(stderr).toContain("suite/flaky.ad (attempt 2)");
  expect(site.count("/invalid")).toBe(0);
  expect(project.read("onetake-artifacts/suite/flaky.ad/attempt-1/failure.png", "latin1")).toMatch(
    /^.PNG/,
  );
  expect(project.read("reports/junit.xml")).toMatch(
    /tests="3" failures="2".*name="suite\/deep\/&lt;fails/s,
  );
  expect(await sessions()).toEqual([]);
});

test("runs capture steps between replays, and keeps the recording of a failed test", async () => {
  project.write(
    "captures/passes.ad",
    "open ${SITE}/once\nrecord start\nwait 200\nrecord stop\naudio probe start\nclose",
  );
  project.write("captures/fails.ad", "open ${SITE}\nrecord start\nwait 200\nis exists id=missing");
  const { stdout } = await suite("captures", "--artifacts", "out");
  expect(stdout).toMatch(
    /✓ captures\/passes.ad .*\n +Saved out\/captures\/passes.ad\/attempt-1\/.*\.webm/,
  );
  expect(stdout).toMatch(
    /✗ captures\/fails.ad .*Step 4 of 4.*failure.png\n +Saved out\/captures\/fails.ad\/\S*\.webm/s,
  );
  expect(site.count("/once")).toBe(1);
});

test("a script may name a file after its session", async () => {
  project.write("named.ad", "screenshot ${AD_SESSION}");
  const { stdout } = await suite("named.ad", "--json");
  expect(JSON.parse(stdout).tests[0].attempts).toMatchObject([
    { artifacts: [expect.stringMatching(/attempt-1\/test-[\w-]+/)] },
  ]);
});

test("retries a test that the server could not serve just then", async () => {
  const busy = await startSite({
    "/browsers": (_, response) =>
      response
        .writeHead(503, { "x-should-retry": "false" })
        .end(JSON.stringify({ code: "store_unavailable", message: "Away.", dispatched: "no" })),
  });
  onTestFinished(busy.close);
  project.write("busy.ad", "snapshot");
  const { code } = await suite(
    "busy.ad",
    "--retries",
    "2",
    "--url",
    busy.url,
    "--api-key",
    KEYS.acme,
  );
  expect([code, busy.count("/browsers")]).toEqual([1, 3]);
});

test("a failed clean-up does not hide the failure", async () => {
  project.write("deleted.ad", "open ${SITE}/gate/deleted");
  const running = suite("deleted.ad", "--json");
  await site.seen("/gate/deleted");
  await client.session((await sessions())[0].session_id).delete();
  const [attempt] = JSON.parse((await running).stdout).tests[0].attempts;
  expect(attempt.failure.code).toBe("cancelled");
  expect(attempt.warnings).toEqual([
    expect.stringContaining("No screenshot was taken"),
    expect.stringContaining("The session was not deleted"),
  ]);
});

test("runs --parallel tests at once, and Ctrl-C leaves no session", async () => {
  for (const name of ["a", "b", "c"]) project.write(`hung/${name}.ad`, "open ${SITE}/never");
  const running = suite("hung", "--parallel", "2");
  await site.seen("/never", 2);
  expect(await sessions()).toHaveLength(2);
  running.child.kill("SIGINT");
  expect((await running).code).toBe(130);
  expect(await sessions()).toEqual([]);
});

test("a path without scripts is bad usage, not a pass", async () => {
  project.write("empty/notes.txt", "");
  expect(await suite("empty")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no .ad script"),
  });
});
