import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { REFUSALS } from "@onetake/contract";
import { afterAll, beforeAll, expect, test } from "vitest";
import { settingsOf } from "../apps/cli/src/server/setting-table.ts";
import { createProject, examplesOf } from "./fixtures/project.ts";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

const read = (page) => readFileSync(page, "utf8");

let site, stack, project;

beforeAll(async () => {
  [site, stack] = await Promise.all([startSite(), startStack()]);
  project = createProject({ URL: stack.api.url, API_KEY: stack.api.apiKey });
});
afterAll(async () => {
  site.close();
  project.remove();
  await stack.stop();
});

test.each([
  ["README.md", ['"result":"home"']],
  ["docs/http-api.md", ['"result":42}{', '"result":42}}']],
  ["docs/sessions.md", ['"result":"Europe/Berlin"']],
])("the shell examples of %s run", async (page, expected) => {
  const { stdout } = await project.run("sh", ["-ec", examplesOf(page, "sh", site.url)]);
  for (const text of expected) expect(stdout).toContain(text);
  expect(stdout).not.toContain('"dispatched"');
});

test("the README's program runs", async () => {
  project.write(
    "readme.mjs",
    examplesOf("README.md", "ts", site.url).replace("order-1042", "readme"),
  );
  expect(await project.run(process.execPath, ["readme.mjs"])).toMatchObject({
    code: 0,
    stdout: "home saved\n",
  });
});

test("every setting and every refusal is in the manual", () => {
  const names = ["api", "worker"].flatMap(settingsOf).map(([name]) => `\`ONETAKE_${name}\``);
  expect(names.filter((name) => !read("docs/settings.md").includes(name))).toEqual([]);
  expect(
    Object.keys(REFUSALS).filter((code) => !read("docs/http-api.md").includes(`\`${code}\``)),
  ).toEqual([]);
});

test("every link between pages leads somewhere", () => {
  const pages = [
    "README.md",
    ...readdirSync("docs")
      .filter((name) => name.endsWith(".md"))
      .map((name) => `docs/${name}`),
  ];
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.+)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(
      ([link, file, anchor]) => {
        const target = file ? join(dirname(page), file) : page;
        return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor))
          ? []
          : `${page}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});
