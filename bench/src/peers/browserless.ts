import { strict as assert } from "node:assert";
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { freePort } from "../../../test/fixtures/redis.ts";
import { httpClient } from "../http.ts";
import {
  BENCH_DIR,
  CHROMIUM,
  node24,
  type Peer,
  scratchFolder,
  startServer,
} from "./peer-process.ts";

const HOME = join(BENCH_DIR, "browserless");
const PACKAGE = join(HOME, "node_modules/@browserless.io/browserless");

/** Opens `url` in a clean browser and returns its title. */
export async function startBrowserless(url: string, title: string): Promise<Peer> {
  const [node, port] = [node24(), await freePort()];
  const env = {
    PLAYWRIGHT_BROWSERS_PATH: scratchFolder(),
    TMPDIR: scratchFolder(),
    HOST: "127.0.0.1",
    PORT: port,
    DEBUG: "-*",
  };

  // It wants every browser that it has routes for, and Chromium where its own Playwright would put it.
  const routes = join(PACKAGE, "build/routes");
  for (const name of readdirSync(routes)) {
    if (name !== "chromium" && name !== "management")
      rmSync(join(routes, name), { recursive: true });
  }
  const where = "require('playwright-core').chromium.executablePath()";
  const expected = execFileSync(node, ["-p", where], {
    cwd: PACKAGE,
    env,
    encoding: "utf8",
  }).trim();
  mkdirSync(dirname(expected), { recursive: true });
  symlinkSync(CHROMIUM, expected);

  const server = await startServer(port, [node, join(PACKAGE, "build/index.js")], HOME, env);
  const send = httpClient(`http://127.0.0.1:${port}`, { "content-type": "application/javascript" });
  return {
    async run(index) {
      const code = `export default async ({ page }) => { await page.goto("${url}"); return await page.title() + ${index} }`;
      const answer = (await send("POST", "/function", code)).bytes.toString();
      if (!answer.includes(`${title}${index}`)) assert.fail(answer);
    },
    stop: async () => void (await server.kill("SIGTERM")),
  };
}
