import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findProgram } from "./programs.ts";

/** What is found on a machine that has these programs, and `notExecutable` as plain files. */
function foundAmong(name, programs, notExecutable = []) {
  const root = mkdtempSync(join(tmpdir(), "programs-"));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(root, { recursive: true });
  });
  for (const path of [...programs, ...notExecutable]) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), "", { mode: programs.includes(path) ? 0o755 : 0o644 });
  }
  vi.stubEnv("PATH", `${root}/first:${root}/second`);
  vi.stubEnv("PLAYWRIGHT_BROWSERS_PATH", `${root}/cache`);
  const found = findProgram(name);
  return found && relative(root, found);
}

test("the headless shell comes first, wherever it is on the PATH", () => {
  const shell = "second/chromium-headless-shell";
  expect(foundAmong("chromium", ["first/chromium", shell])).toBe(shell);
});

test("Playwright's newest headless shell comes after the PATH", () => {
  const newest = "cache/chromium_headless_shell-1200/chrome-linux64/chrome-headless-shell";
  const cache = [
    "cache/chromium-1300/chrome-linux64/chrome",
    "cache/chromium_headless_shell-999/chrome-linux/headless_shell",
    newest,
  ];
  expect(foundAmong("chromium", cache)).toBe(newest);
  expect(foundAmong("chromium", [...cache, "second/chromium"])).toBe("second/chromium");
});

test("Valkey counts as Redis, and a file that cannot be run does not", () => {
  const plain = ["first/redis-server"];
  expect(foundAmong("redis", ["second/valkey-server"], plain)).toBe("second/valkey-server");
  expect(foundAmong("redis", [], plain)).toBeUndefined();
});
