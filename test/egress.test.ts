import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { selfSignedCertificate, startHttpProxy, startSocksProxy } from "./fixtures/proxies.ts";
import { freePort, startRedis } from "./fixtures/redis.ts";
import { startSite } from "./fixtures/site.ts";
import { startStack } from "./fixtures/stack.ts";

const LOGIN = { username: "me", password: "p@ss word" };
const WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

let stack, session, allowed, denied, secure, upstreams, folder, closedPort;
let deniedConnections = 0;

function greetAndClose({ headers }, socket) {
  const accept = createHash("sha1").update(headers["sec-websocket-key"] + WEBSOCKET_GUID);
  socket.on("error", () => {});
  socket.write("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n");
  socket.write(`Sec-WebSocket-Accept: ${accept.digest("base64")}\r\n\r\n`);
  socket.end("\x81\x05hello", "latin1");
}

beforeAll(async () => {
  denied = await startSite();
  denied.server.on("connection", () => deniedConnections++);
  allowed = await startSite({
    "/redirect": (_request, response) => response.writeHead(302, { location: denied.url }).end(),
  });
  allowed.server.on("upgrade", greetAndClose);
  const certificate = selfSignedCertificate();
  secure = createServer(certificate, (_request, response) =>
    response.setHeader("content-type", "text/html").end("<title>hello</title>"),
  );
  await once(secure.listen(0, "127.0.0.1"), "listening");
  upstreams = {
    http: await startHttpProxy(LOGIN),
    https: await startHttpProxy(LOGIN, certificate),
    socks5: await startSocksProxy(LOGIN),
  };
  folder = mkdtempSync(join(tmpdir(), "onetake-ca-"));
  writeFileSync(join(folder, "ca.pem"), certificate.cert);

  const redis = await startRedis();
  closedPort = await freePort();
  const listed = [
    { port: closedPort },
    allowed,
    secure.address(),
    redis,
    ...Object.values(upstreams),
  ];
  stack = await startStack({ redis, workers: 0 });
  await stack.addWorker(
    { EGRESS_ALLOW: listed.map(({ port }) => `127.0.0.1:${port}`).join() },
    { env: { NODE_EXTRA_CA_CERTS: join(folder, "ca.pem") } },
  );
  session = await stack.api.session();
});
afterAll(async () => {
  await stack.stop();
  for (const server of [allowed, denied, secure, ...Object.values(upstreams)]) server.close();
  rmSync(folder, { recursive: true });
});

const run = (code, args) => stack.api.run(session, code, { args });

const firstMessage = `(url) => new Promise((resolve, reject) => {
  const socket = new WebSocket(url.replace("http", "ws"));
  socket.onmessage = ({ data }) => resolve(data);
  socket.onerror = () => reject(new Error("no WebSocket"));
})`;

/** Each fetches `args`, and gives what came. */
const WAYS = Object.entries({
  "a page": "const tab = await context.newPage(); await tab.goto(args); return tab.title()",
  "page.request": "return (await page.request.get(args)).text()",
  fetch: "return (await fetch(args)).text()",
  "a page's WebSocket": `return (await context.newPage()).evaluate(${firstMessage}, args)`,
  "Node's WebSocket": `return (${firstMessage})(args)`,
});

function expectDenied(answer, port) {
  expect(answer.success).toBe(false);
  const sentence = new RegExp(`egress denied to 127.0.0.1:${port}: .*ONETAKE_EGRESS_ALLOW`);
  expect(answer.error).toMatch(sentence);
  expect(deniedConnections).toBe(0);
}

test.each(WAYS)("%s reaches an allowed site, and no other", async (_way, code) => {
  expectDenied(await run(code, `${denied.url}/hello`), denied.port);
  expect(await run(code, `${allowed.url}/hello`)).toMatchObject({
    result: expect.stringContaining("hello"),
    stderr: "",
  });
});

test.each(WAYS.slice(0, 3))("%s is not redirected past the rules", async (_way, code) => {
  const before = allowed.count("/redirect");
  expectDenied(await run(code, `${allowed.url}/redirect`), denied.port);
  expect(allowed.count("/redirect")).toBeGreaterThan(before);
});

test("a denial hides a host that is a script's secret", async () => {
  const script = `open http://\${HOST}/`;
  const variables = { HOST: `127.0.0.1:${denied.port}` };
  for (const path of ["/replay", `/browsers/${session}/replay`]) {
    const { body } = await stack.api.post(path, { script, variables });
    expect(body.error).toContain("egress denied to [redacted]: ");
    expect(JSON.stringify(body)).not.toContain(variables.HOST);
  }
});

test("HTTPS passes through unopened: the browser sees the site's own certificate", async () => {
  const url = `https://localhost:${secure.address().port}/`;
  expect((await run(WAYS[0][1], url)).error).toContain("ERR_CERT_AUTHORITY_INVALID");
  expect((await run("await fetch(args).catch((e) => { throw e.cause })", url)).error).toMatch(
    /self.signed certificate/,
  );
  const { result } = await run(
    `const lenient = await browser.newContext({ ignoreHTTPSErrors: true });
     const tab = await lenient.newPage();
     await tab.goto(args);
     const texts = [await tab.title(), await (await tab.request.get(args)).text()];
     await lenient.close();
     return texts`,
    url,
  );
  expect(result).toEqual(["hello", "<title>hello</title>"]);
});

test("a raw socket has nowhere to go", async () => {
  const code = `const { connect } = await import("node:net");
    await new Promise((resolve, reject) => connect(args, "127.0.0.1", resolve).on("error", reject))`;
  expect((await run(code, denied.port)).error).toContain("ECONNREFUSED");
  expect(deniedConnections).toBe(0);
});

test("a denial that the code survives is still told", async () => {
  const answer = await run("await fetch(args).catch(() => {})", `${denied.url}/path?token`);
  expect(answer.success).toBe(true);
  expect(answer.stderr).toContain("ONETAKE_EGRESS_ALLOW");
  expect(answer.stderr).not.toMatch(/path|token/);
});

test("Onetake's own Redis is refused although it is listed", async () => {
  const answer = await run("await fetch(args)", `http://127.0.0.1:${stack.redis.port}`);
  expectDenied(answer, stack.redis.port);
  expect(answer.error).toContain("own Redis");
});

const VISIT = `await page.goto(args);
  return [await page.title(), (await page.request.get(args)).status(), (await fetch(args)).status]`;

test("a session's traffic goes through its upstream proxy", async () => {
  const { url: server, asked } = upstreams.http;
  const proxied = await stack.api.session({ proxy: { server, ...LOGIN } });
  const before = asked.length;
  const { result } = await stack.api.run(proxied, VISIT, { args: `${allowed.url}/via` });
  expect(result).toEqual(["via", 200, 200]);
  expect(asked.slice(before)).toEqual(Array(3).fill(`127.0.0.1:${allowed.port}`));
});

test.each(["https", "socks5"])(
  "a throwaway call uses its %s upstream, and the next call does not",
  async (kind) => {
    const { url: server, asked } = upstreams[kind];
    const request = { code: VISIT, args: `http://localhost:${allowed.port}/via` };
    for (const browser of [{ proxy: { server, ...LOGIN } }, {}]) {
      const { result } = await stack.api.call("/execute", { ...request, browser });
      expect(result).toEqual(["via", 200, 200]);
      expect(asked).toEqual(Array(3).fill(`localhost:${allowed.port}`));
    }
  },
);

test("a throwaway page that is still polling never goes round its upstream", async () => {
  const { url: server, asked } = upstreams.http;
  const before = asked.length;
  const code = `await page.goto(args);
    await page.evaluate(() => void setInterval(() => fetch("/polled?" + Math.random()), 1));
    await page.waitForResponse(/polled/)`;
  const browser = { proxy: { server, ...LOGIN } };
  const requestsBefore = allowed.requests.length;
  await stack.api.call("/execute", { code, args: allowed.url, browser });
  await stack.api.call("/execute", { code: "return 1" });
  expect(allowed.requests.length - requestsBefore).toBeLessThanOrEqual(asked.length - before);
});

test("a failure says why an allowed site could not be reached", async () => {
  const { error } = await run(`await page.goto(args)`, `http://127.0.0.1:${closedPort}`);
  expect(error).toContain(`Could not connect to 127.0.0.1:${closedPort}: ECONNREFUSED`);
});

test("an upstream proxy's own address is checked", async () => {
  const browser = { proxy: { server: denied.url } };
  const answer = await stack.api.call("/execute", { code: VISIT, args: allowed.url, browser });
  expectDenied(answer, denied.port);
});
