import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { loadPrograms } from "../programs.js";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Redis, API replicas and workers as processes on this machine, with nothing kept afterwards. */
export class Fleet {
  apiKey = randomUUID();
  #dir = mkdtempSync(join(tmpdir(), "onetake-demo-"));
  #processes = [];
  #redisUrl;

  async startRedis() {
    const [port, password] = [await freePort(), randomUUID()];
    const flags = [
      "--port",
      port,
      "--bind",
      "127.0.0.1",
      "--requirepass",
      password,
      "--dir",
      this.#dir,
    ];
    const { findProgram } = await loadPrograms();
    await this.#start(
      findProgram("redis"),
      [...flags, "--appendonly", "yes"],
      {},
      /Ready to accept/,
    );
    this.#redisUrl = `redis://:${password}@127.0.0.1:${port}`;
  }

  /** Starts `onetake api` or `onetake worker`. */
  async add(role) {
    const port = await freePort();
    const settings = {
      ONETAKE_REDIS_URL: this.#redisUrl,
      ONETAKE_HOST: "127.0.0.1",
      ONETAKE_PORT: port,
      ONETAKE_API_KEYS: `demo:${this.apiKey}`,
      ONETAKE_DATA_DIR: this.#dir,
      ONETAKE_EGRESS_ALLOW: "127.0.0.1",
      ONETAKE_LEASE_MS: 4000,
      ONETAKE_LOG_LEVEL: "info",
      // Only the demo's own code runs, and only Linux has the sandbox.
      ...(process.platform !== "linux" && { ONETAKE_SANDBOX: "off" }),
    };
    const child = await this.#start(process.execPath, [CLI, role], settings, /"msg":"ready"/);
    return { url: `http://127.0.0.1:${port}`, process: child };
  }

  /** The newest first, so that Redis outlives those that drain into it. */
  async stop() {
    for (const child of this.#processes.splice(0).reverse()) {
      if (child.kill("SIGTERM")) await once(child, "exit");
    }
    rmSync(this.#dir, { recursive: true, force: true, maxRetries: 10 });
  }

  #start(command, args, settings, readyPattern) {
    // Detached, so that Ctrl-C reaches the demo alone and it can stop them in order.
    const child = spawn(command, args, { env: { ...process.env, ...settings }, detached: true });
    this.#processes.push(child);
    let output = "";
    return new Promise((resolve, reject) => {
      child.once("error", reject);
      child.once("close", () => reject(new Error(`A process did not start:\n${output}`)));
      for (const stream of [child.stdout, child.stderr]) {
        stream.on("data", (text) => {
          output += text;
          if (readyPattern.test(output)) resolve(child);
        });
      }
    });
  }
}
