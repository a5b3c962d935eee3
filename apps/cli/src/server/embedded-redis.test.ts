import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { Redis } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { startEmbeddedRedis } from "./embedded-redis.ts";

function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), "embedded-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

async function start(dataDir) {
  const redis = await startEmbeddedRedis(dataDir);
  onTestFinished(() => redis.stop());
  return redis;
}

async function command(path, ...words) {
  const client = new Redis({ path, retryStrategy: null, enableReadyCheck: false });
  return client.call(...words).finally(() => client.disconnect());
}

/** A parent in a process group of its own, as a shell would start it, that outlives Ctrl-C. */
async function startInParent(dataDir) {
  const outfile = join(newFolder(), "parent.mjs");
  const contents = `
    import { startEmbeddedRedis } from "./embedded-redis.ts";
    process.on("SIGINT", () => process.send("interrupted"));
    process.send((await startEmbeddedRedis(process.argv[2])).socketPath);`;
  const stdin = { contents, resolveDir: dirname(fileURLToPath(import.meta.url)) };
  await build({ stdin, outfile, bundle: true, platform: "node", format: "esm" });
  const stdio = ["ignore", "inherit", "inherit", "ipc"];
  const parent = spawn(process.execPath, [outfile, dataDir], { detached: true, stdio });
  onTestFinished(() => void parent.kill("SIGKILL"));
  const [socketPath] = await once(parent, "message");
  return { parent, socketPath };
}

test("is private, syncs each write and keeps its keys, also in a long path with spaces", async () => {
  const dataDir = join(newFolder(), `it's "my" données `.repeat(8));
  const { socketPath, stop } = await start(dataDir);
  await command(socketPath, "SET", "order", "placed");

  expect(statSync(socketPath).mode & 0o777).toBe(0o600);
  expect(await command(socketPath, "INFO", "server")).toMatch(/^tcp_port:0\r$/m);
  expect(await command(socketPath, "CONFIG", "GET", "appendfsync")).toContain("always");

  await stop();
  expect(existsSync(dirname(socketPath))).toBe(false);
  expect(await command((await start(dataDir)).socketPath, "GET", "order")).toBe("placed");
});

test("of two starts on one folder, one is refused and the other works", async () => {
  const dataDir = newFolder();
  const starts = await Promise.allSettled([start(dataDir), start(dataDir)]);

  expect(starts.flatMap(({ reason }) => reason?.message ?? [])).toEqual([
    `Another Onetake is using ${dataDir}. Stop it, or set ONETAKE_DATA_DIR to another folder.`,
  ]);
  expect(await command(starts.find(({ value }) => value).value.socketPath, "PING")).toBe("PONG");
});

test("outlives Ctrl-C, but not kill -9 of its parent, and loses no write", async () => {
  const dataDir = newFolder();
  const { parent, socketPath } = await startInParent(dataDir);
  process.kill(-parent.pid, "SIGINT");
  await once(parent, "message");
  await command(socketPath, "SET", "order", "placed");

  parent.kill("SIGKILL");
  // It holds the folder's lock for as long as it lives, so this start proves that it has ended.
  expect(await command((await start(dataDir)).socketPath, "GET", "order")).toBe("placed");
});

test("says why it cannot load damaged data", async () => {
  const dataDir = newFolder();
  await (await start(dataDir)).stop();
  writeFileSync(join(dataDir, "redis/appendonlydir/appendonly.aof.1.incr.aof"), "damaged\n");
  await expect(start(dataDir)).rejects.toThrow(/did not start \(exit code 1\).*append only file/);
});
