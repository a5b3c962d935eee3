import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { globalAgent } from "node:https";
import { connect, createServer as createTcpServer } from "node:net";
import { pipeline } from "node:stream";
import { createServer as createTlsServer } from "node:tls";
import { CallError, Client, RECONNECT_DEFAULTS, RequestError } from "@onetake/client";
import { DEFAULT_GRACE_MS, DEFAULT_LIMITS, MAX_RETRY_AFTER_SEC } from "@onetake/contract";
import { transformSync } from "esbuild";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { createProject, examplesOf } from "./fixtures/project.ts";
import { selfSignedCertificate } from "./fixtures/proxies.ts";
import { startSite } from "./fixtures/site.ts";
import { KEYS, startStack } from "./fixtures/stack.ts";

const [stack, site] = await Promise.all([
  startStack(),
  startSite({ "/": "<title>Home</title><h1>Hi</h1>" }),
]);
const client = new Client({ url: stack.api.url, apiKey: KEYS.acme });
const shop = await client.sessions.open("client");
const project = createProject({ URL: stack.api.url, API_KEY: KEYS.acme });

afterAll(async () => {
  site.close();
  project.remove();
  await stack.stop();
});

/** A load balancer in front of the stack. `meddle` sees each request, and may answer it instead. */
async function behindBalancer(meddle, options = {}) {
  const keys = [];
  const server = createServer((request, response) => {
    keys.push(request.headers["idempotency-key"]);
    if (meddle(keys.length, response) === "answered") return;
    const { method, headers } = request;
    const upstream = forward(stack.api.url + request.url, { method, headers }, (reply) => {
      reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    });
    request.pipe(upstream).on("error", () => response.destroy());
    response.on("close", () => upstream.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return { keys, session: new Client({ url, apiKey: KEYS.acme, ...options }).session("client") };
}

const visit = (path) => `await fetch("${site.url}${path}"); return "done"`;

describe("reconnecting", () => {
  test("keeps its key through a cut connection and a 502, so the code runs once", async () => {
    const { session, keys } = await behindBalancer((number, response) => {
      if (number === 1) site.seen("/gate/cut").then(() => response.destroy());
      if (number === 2) return response.writeHead(502).end("<h1>Bad Gateway</h1>") && "answered";
      if (number === 3) site.open("cut");
    });
    expect((await session.execute(visit("/gate/cut"))).result).toBe("done");
    expect(keys).toEqual([expect.any(String), keys[0], keys[0]]);
    expect(site.count("/gate/cut")).toBe(1);
  });

  test("gives up with the key, under which the answer is still to be had", async () => {
    const { session, keys } = await behindBalancer(
      (number, response) => {
        if (number === 1) return void site.seen("/gate/lost").then(() => response.destroy());
        const body = { code: "draining", message: "Going.", dispatched: "no" };
        return response.writeHead(503).end(JSON.stringify(body)) && "answered";
      },
      { reconnects: 1 },
    );
    const error = await session.execute(visit("/gate/lost")).catch((error) => error);
    expect(error).toMatchObject({
      code: "draining",
      dispatched: "unknown",
      idempotencyKey: keys[0],
    });
    expect(keys).toHaveLength(2);

    site.open("lost");
    const { idempotencyKey } = error;
    expect((await shop.execute(visit("/gate/lost"), { idempotencyKey })).result).toBe("done");
    expect(site.count("/gate/lost")).toBe(1);
  });

  test("does not send again what the server calls final", async () => {
    const { session, keys } = await behindBalancer(
      (_, response) => response.writeHead(500, { "x-should-retry": "false" }).end() && "answered",
    );
    await expect(session.execute("return 1")).rejects.toMatchObject({
      code: "unexpected_response",
    });
    expect(keys).toHaveLength(1);
  });

  test("asks again for a reply that was cut in its body", async () => {
    const { session, keys } = await behindBalancer((number, response) => {
      if (number > 1) return;
      response.writeHead(200, { "content-length": 100 }).write("{", () => response.destroy());
      return "answered";
    });
    expect((await session.execute("return 1")).result).toBe(1);
    expect(keys).toEqual([expect.any(String), keys[0]]);
  });

  test("says that nothing ran when it never connected", async () => {
    const closed = await startSite();
    closed.close();
    const lonely = new Client({ url: closed.url, apiKey: KEYS.acme, reconnects: 0 });
    await expect(lonely.execute("return 1")).rejects.toMatchObject({
      code: "connection_failed",
      dispatched: "no",
    });
  });

  test("never pauses as long as the grace period", () => {
    const longestMs = Math.max(RECONNECT_DEFAULTS.longestPauseMs, MAX_RETRY_AFTER_SEC * 1000);
    expect(longestMs).toBeLessThan(DEFAULT_GRACE_MS);
  });
});

describe("over HTTPS", () => {
  async function sessionBehind(server) {
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const url = `https://127.0.0.1:${server.address().port}`;
    return new Client({ url, apiKey: KEYS.acme, reconnects: 0 }).session("client");
  }

  test("sends a call only to a server that the global agent trusts", async () => {
    const certificate = selfSignedCertificate();
    const session = await sessionBehind(
      createTlsServer(certificate, (socket) => {
        const upstream = connect(new URL(stack.api.url).port, "127.0.0.1");
        pipeline(socket, upstream, socket, () => {});
      }),
    );
    await expect(session.execute(visit("/tls"))).rejects.toThrow("self-signed certificate");

    globalAgent.options.ca = certificate.cert;
    onTestFinished(() => {
      delete globalAgent.options.ca;
      globalAgent.destroy();
    });
    expect((await session.execute(visit("/tls"))).result).toBe("done");
    expect(site.count("/tls")).toBe(1);
  });

  test("says that nothing ran when the handshake never ends", async () => {
    const session = await sessionBehind(createTcpServer((socket) => socket.resume()));
    await expect(session.execute("return 1")).rejects.toMatchObject({
      code: "connection_failed",
      dispatched: "no",
      message: expect.stringContaining("no connection in time"),
    });
  });
});

describe("calls", () => {
  test("a failure is thrown after its last attempt, unless raiseOnFailure is false", async () => {
    const code = `await fetch("${site.url}/failing"); throw new Error("out of stock")`;
    const error = await shop.execute(code, { retries: 2, retry_delay_ms: 0 }).catch((e) => e);
    expect(error).toBeInstanceOf(CallError);
    expect(error).toMatchObject({ code: "exception", dispatched: "yes" });
    expect(error.answer.attempts).toHaveLength(3);
    expect(site.count("/failing")).toBe(3);

    const answer = await shop.execute(code, { raiseOnFailure: false });
    expect(answer).toMatchObject({
      success: false,
      error: expect.stringContaining("out of stock"),
    });
  });

  test("a refusal is a RequestError, whatever raiseOnFailure says", async () => {
    const error = await shop.execute("1", { timout_sec: 5, raiseOnFailure: false }).catch((e) => e);
    expect(error).toBeInstanceOf(RequestError);
    expect(error).toMatchObject({ status: 400, message: expect.stringContaining("timout_sec") });
  });

  test("a deferred call is submitted, and runs once it is started", async () => {
    const code = visit("/deferred");
    await expect(shop.execute(code, { defer: true })).rejects.toThrow("cannot be deferred");
    const { call_id } = await shop.submit("execute", { code, defer: true });
    expect((await client.calls.get(call_id)).state).toBe("deferred");
    await client.calls.start(call_id);
    expect((await client.calls.wait(call_id)).response.result).toBe("done");
    expect(site.count("/deferred")).toBe(1);
  });

  test("a signal cancels a running call and a queued one before it rejects", async () => {
    const [first, second] = [new AbortController(), new AbortController()];
    const stateOf = async (idempotency_key) =>
      (await client.calls.list({ idempotency_key })).items[0];
    const running = shop.execute(visit("/never"), { signal: first.signal, idempotencyKey: "a" });
    await site.seen("/never");
    const queued = shop.execute(visit("/queued"), { signal: second.signal, idempotencyKey: "b" });
    await expect.poll(() => stateOf("b")).toMatchObject({ state: "queued" });

    second.abort(new Error("second"));
    await expect(queued).rejects.toThrow("second");
    expect(await stateOf("b")).toMatchObject({ state: "released" });
    first.abort(new Error("first"));
    await expect(running).rejects.toThrow("first");
    expect(await stateOf("a")).toMatchObject({ state: "settled", error_code: "cancelled" });
    await shop.execute("return 1");
    expect(site.count("/queued")).toBe(0);
  });

  test("a function works as tsx compiles it, with its inner functions wrapped", async () => {
    const source =
      "export default ({ args }) => { const twice = (n) => 2 * n; return twice(args) }";
    const { code } = transformSync(source, { keepNames: true });
    const compiled = await import(`data:text/javascript,${encodeURIComponent(code)}`);
    expect(String(compiled.default)).toContain("__name(");
    expect((await shop.execute(compiled.default, { args: 21 })).result).toBe(42);
  });

  test("a name of dots never reaches another route", async () => {
    expect(() => client.session("..")).toThrow(RequestError);
    await expect(shop.files.delete("..")).rejects.toMatchObject({ code: "file_name_invalid" });
    await shop.files.upload("50% #1?.txt", "kept");
    expect(Buffer.from(await shop.files.download("50% #1?.txt")).toString()).toBe("kept");
  });

  test("a file goes up as a view of bytes or as a Blob, and one too large is refused", async () => {
    await shop.files.upload("view.bin", new Uint8Array([0, 255, 2, 3]).subarray(1, 3));
    await shop.files.upload("blob.bin", new Blob([new Uint8Array([255, 2])]));
    for (const name of ["view.bin", "blob.bin"])
      expect(new Uint8Array((await shop.files.download(name)).buffer)).toEqual(
        Uint8Array.of(255, 2),
      );
    await expect(
      shop.files.upload("large.bin", new Uint8Array(DEFAULT_LIMITS.fileBytes + 1)),
    ).rejects.toMatchObject({ code: "too_large" });
  });

  test("an executor is deleted with its tab, unless close_tab is false", async () => {
    const session = await client.sessions.create();
    onTestFinished(() => session.delete());
    const titles = "return Promise.all(context.pages().map((tab) => tab.title()))";
    for (const executor of ["closed", "kept"])
      await session.execute(`await page.setContent("<title>${executor}</title>")`, { executor });

    await session.deleteExecutor("closed");
    await session.deleteExecutor("kept", { close_tab: false });
    expect((await session.execute(titles)).result.filter(Boolean)).toEqual(["kept"]);
    expect((await session.executors()).map(({ name }) => name)).toEqual(["default"]);
    for (const name of ["closed", ".."])
      await expect(session.deleteExecutor(name)).rejects.toMatchObject({
        code: "executor_not_found",
      });
  });

  test("lists come a page at a time", async () => {
    const tags = { team: "a&b" };
    await Promise.all([client.sessions.create({ tags }), client.sessions.create({ tags })]);
    const first = await client.sessions.list({ tags, limit: 1 });
    const second = await client.sessions.list({ tags, limit: 1, offset: first.next_offset });
    expect(second).toEqual({ items: [expect.objectContaining({ tags })] });
    expect(second.items[0].session_id).not.toBe(first.items[0].session_id);
  });
});

describe("the package", () => {
  const runExamples = (page) => {
    project.write(
      "manual.mjs",
      transformSync(examplesOf(page, "ts", site.url), { loader: "ts" }).code,
    );
    return project.run(process.execPath, ["manual.mjs"]);
  };

  test("runs the examples of docs/client.md", async () => {
    const { stdout, ...ending } = await runExamples("docs/client.md");
    expect(ending).toEqual({ code: 0, stderr: "" });
    expect(stdout).toMatch(
      /^Home\nA7 saved\nexception 1\ntrue\npage.png \d+\n\[ 'awake' \]\n42\n$/,
    );
  });

  test("runs the example of docs/kernel.md", async () => {
    expect(await runExamples("docs/kernel.md")).toEqual({
      code: 0,
      stdout: "true Home\n300\n",
      stderr: "",
    });
  });

  test("loads no server code, no zod and no fetch", async () => {
    const hook = `export async function resolve(name, context, next) {
      if (/^(zod|fastify|ioredis|bullmq|playwright-core)$/.test(name)) throw new Error(name + " was loaded");
      return next(name, context);
    }`;
    project.write("hook.mjs", hook);
    project.write(
      "guard.mjs",
      `delete globalThis.fetch; (await import("node:module")).register("./hook.mjs", import.meta.url)`,
    );
    project.write(
      "use.mjs",
      `const { Onetake } = await import("onetake"); await new Onetake().sessions.list()`,
    );
    const env = { NODE_OPTIONS: "--import ./guard.mjs" };
    expect(await project.run(process.execPath, ["use.mjs"], { env })).toMatchObject({ code: 0 });
    expect(await project.onetake(["sessions"], { env })).toMatchObject({ code: 0 });
    expect((await project.onetake(["mcp"], { env })).stderr).toContain("was loaded");
  });
});
