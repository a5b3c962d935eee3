import { Client } from "@onetake/client";
import { findProgram } from "@onetake/process";
import { chromium, type Page } from "playwright-core";
import { afterAll, afterEach, expect, test } from "vitest";
import { startSite } from "./fixtures/site.ts";
import { KEYS, startStack } from "./fixtures/stack.ts";

const MARKUP = "<img src=x onerror=alert(1)>";

let page: Page;
let trouble = [];

const executablePath = process.env.ONETAKE_CHROMIUM ?? findProgram("chromium");
const [stack, site, browser] = await Promise.all([
  startStack(),
  startSite(),
  chromium.launch({ executablePath }),
]);
const client = new Client({ url: stack.api.url, apiKey: KEYS.acme });

afterEach(async () => {
  await page.close();
  expect(trouble).toEqual([]);
});

afterAll(async () => {
  site.close();
  await Promise.all([browser.close(), stack.stop()]);
});

async function open(path) {
  trouble = [];
  page = await browser.newPage();
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on(
    "console",
    (entry) => /Content.Security.Policy/.test(entry.text()) && trouble.push(entry.text()),
  );
  page.on(
    "request",
    (request) => new URL(request.url()).origin === stack.api.url || trouble.push(request.url()),
  );
  return page.goto(stack.api.url + path);
}

const press = (name) => page.getByRole("button", { name, exact: true }).click();
const row = (text) => page.getByRole("row").filter({ hasText: text });

async function signIn(key) {
  await page.getByLabel("API key").fill(key);
  await press("Sign in");
}

async function openSession(name) {
  await open(`/#key=${KEYS.acme}`);
  await page.getByRole("link", { name }).first().click();
  await page.getByRole("heading", { name }).waitFor();
}

test("a key opens what it is for, and nothing else", async () => {
  const response = await open("/");
  expect(response.headers()["content-security-policy"]).toContain("default-src 'none'");
  await signIn("not-the-key-of-anybody");
  expect(await page.getByRole("alert").textContent()).toBe("That key is not valid here.");

  await signIn(KEYS.acme);
  await page.getByRole("heading", { name: "All calls" }).waitFor();
  expect(await page.getByRole("link", { name: "Workers" }).count()).toBe(0);

  await press("Sign out");
  await signIn(KEYS.admin);
  await row("ready").waitFor();
  expect(await page.getByRole("region", { name: "Sessions" }).count()).toBe(0);
});

test("creates a session, runs code on it, shows its page and deletes it", async () => {
  await open(`/#key=${KEYS.acme}`);
  await page.getByLabel("Find or create a session").fill("shop");
  expect(page.url()).not.toContain(KEYS.acme);
  await press("Create");
  await page.getByRole("heading", { name: "shop" }).waitFor();

  await page
    .getByLabel("Code", { exact: true })
    .fill(`await page.goto("${site.url}/order"); return page.title()`);
  await page.getByLabel("Idempotency key").fill("order-1");
  for (const _ of ["first", "repeat"]) {
    await press("Run");
    await page.locator("output").getByText('"order"').waitFor();
  }
  await expect
    .poll(() => row("order-1").getByRole("cell").allTextContents())
    .toMatchObject({ 0: "success", 3: "1", 4: "1", 5: "saved" });
  expect(site.count("/order")).toBe(1);
  const screenshot = page.getByAltText("The session's active tab");
  await expect.poll(() => screenshot.evaluate((image) => image.naturalWidth)).toBeGreaterThan(0);

  page.once("dialog", (dialog) => dialog.accept());
  await press("Delete session");
  await page.getByRole("heading", { name: "All calls" }).waitFor();
  expect((await client.sessions.list({ query: "shop" })).items).toEqual([]);
});

test("shows a busy session's page, cancels its call, and lets it fall asleep", async () => {
  const session = await client.sessions.open("busy", { sleep_after_seconds: 3 });
  const hung = session.execute(`await fetch("${site.url}/never")`, { raiseOnFailure: false });
  await site.seen("/never");
  await openSession("busy");
  await page.getByAltText("The session's active tab").waitFor();

  await row("running").getByRole("button", { name: "Cancel" }).click();
  expect((await hung).error_code).toBe("cancelled");
  await page.getByText("Asleep.").waitFor();
});

test("users' text stays text", async () => {
  const session = await client.sessions.open("markup", { tags: { [MARKUP]: MARKUP } });
  const options = { args: MARKUP, idempotencyKey: MARKUP, retries: 1, retry_delay_ms: 0 };
  await session.execute("console.log(args); throw new Error(args)", options).catch(() => {});
  await openSession("markup");
  await press("Details");
  await press("Show the answer");
  await page.locator("pre").getByText(MARKUP).first().waitFor();
  expect(await page.getByRole("list", { name: "Attempts" }).getByText(MARKUP).count()).toBe(2);
  expect(await page.getByText(`${MARKUP}: ${MARKUP}`).count()).toBe(1);
  expect(await page.locator("img[src=x]").count()).toBe(0);
});

test("the reference lists every route of openapi.json, without a key", async () => {
  await open("/docs");
  const execute = page.locator("section").filter({ hasText: "/playwright/execute" }).first();
  await execute.getByText("retry_delay_ms").waitFor();
  const { paths } = await (await fetch(`${stack.api.url}/openapi.json`)).json();
  expect(await page.locator("section").count()).toBe(
    Object.values(paths).flatMap(Object.keys).length,
  );
});
