import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  selfSignedCertificate,
  startHttpProxy,
  startSocksProxy,
} from "../../../../../test/fixtures/proxies.ts";
import { startSite } from "../../../../../test/fixtures/site.ts";
import { Gate } from "./gate.ts";
import { EgressProxy } from "./proxy.ts";
import { parseEgressRule } from "./rules.ts";

const LOGIN = { username: "a@b %41", password: "p:ä/ss%" };

async function closing(starting) {
  const server = await starting;
  onTestFinished(() => void server.close());
  return server;
}

async function startEgress(allow, ownServices = []) {
  const folder = mkdtempSync(join(tmpdir(), "egress-"));
  const socketPath = join(folder, "socket");
  const proxy = new EgressProxy(new Gate(allow.map(parseEgressRule), () => ownServices));
  await proxy.listen(socketPath);
  onTestFinished(() => {
    proxy.close();
    rmSync(folder, { recursive: true });
  });

  const tunnel = async (path) => {
    const asking = request({ socketPath, method: "CONNECT", path }).end();
    const [{ statusCode }, socket] = await once(asking, "connect");
    return { statusCode, socket };
  };
  const bodyOf = async (asking) => text((await once(asking, "response"))[0]);
  return {
    proxy,
    tunnel,
    plain: (url, { body, ...options } = {}) =>
      bodyOf(request({ socketPath, path: url, agent: false, ...options }).end(body)),
    async tunnelled(place, path) {
      const { statusCode, socket } = await tunnel(place);
      if (statusCode !== 200) throw new Error(`CONNECT gave ${statusCode}`);
      return bodyOf(request({ path, createConnection: () => socket }).end());
    },
  };
}

/** A server that never closes a connection by itself, and counts those that are still open. */
async function startStubbornServer() {
  const open = new Set();
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    // Only a write shows that the other side has closed for good.
    const knocking = setInterval(() => socket.write("."), 10);
    open.add(socket.resume().on("error", () => {}));
    socket.on("close", () => {
      clearInterval(knocking);
      open.delete(socket);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { place: `127.0.0.1:${server.address().port}`, open, close: () => server.close() };
}

test("carries plain requests and tunnels to an allowed address, by any of its names", async () => {
  const site = await closing(startSite({ "/echo": (asked, answer) => asked.pipe(answer) }));
  const { plain, tunnelled, proxy } = await startEgress([`127.0.0.1:${site.port}`]);
  const body = "ü".repeat(1e6);

  expect(await plain(`${site.url}/echo`, { method: "POST", body })).toBe(body);
  for (const host of ["127.0.0.1", "localhost", "shop.localhost", "0x7f.1"]) {
    expect(await tunnelled(`${host}:${site.port}`, "/hello")).toContain("hello");
  }
  expect(proxy.refusals.take()).toEqual([]);
});

test("another port sees nothing, and its denial is told once, without the URL", async () => {
  const [allowed, denied] = await Promise.all([closing(startSite()), closing(startSite())]);
  const { plain, tunnel, proxy } = await startEgress([`127.0.0.1:${allowed.port}`]);
  let connections = 0;
  denied.server.on("connection", () => connections++);

  await expect(plain(`http://me:secret@127.0.0.1:${denied.port}/a?b`)).rejects.toThrow("hang up");
  await expect(tunnel(`2130706433:${denied.port}`)).rejects.toThrow("hang up");

  expect(connections).toBe(0);
  expect(proxy.refusals.take()).toEqual([
    `Network egress denied to 127.0.0.1:${denied.port}: it is not on the public internet. To allow it, add it to ONETAKE_EGRESS_ALLOW.`,
  ]);
  expect(proxy.refusals.take()).toEqual([]);
});

test("a name is judged by its address, and only so many denials are kept", async () => {
  const site = await closing(startSite());
  const { tunnel, proxy } = await startEgress([]);
  for (let n = 0; n < 30; n++) {
    await expect(tunnel(`n${n}.localhost:${site.port}`)).rejects.toThrow("hang up");
  }
  expect(proxy.refusals.take()).toHaveLength(10);
});

test("an own service is refused from the moment that it is one", async () => {
  const site = await closing(startSite());
  const ownServices = [];
  const { tunnel, proxy } = await startEgress(["127.0.0.0/8"], ownServices);
  expect((await tunnel(`127.0.0.1:${site.port}`)).statusCode).toBe(200);

  ownServices.push({ host: "localhost", port: site.port });
  await expect(tunnel(`127.0.0.1:${site.port}`)).rejects.toThrow("hang up");
  expect(proxy.refusals.take()[0]).toContain("whatever ONETAKE_EGRESS_ALLOW says");
});

test("a site that is down is a failed connection, never a page of the proxy's", async () => {
  const site = await startSite();
  site.close();
  const { plain, tunnel, proxy } = await startEgress([`127.0.0.1:${site.port}`]);
  await expect(plain(site.url)).rejects.toThrow("hang up");
  await expect(tunnel(`127.0.0.1:${site.port}`)).rejects.toThrow("hang up");
  expect(proxy.refusals.take("page.goto: net::ERR_EMPTY_RESPONSE")).toEqual([
    `Could not connect to 127.0.0.1:${site.port}: ECONNREFUSED.`,
  ]);

  await expect(plain(site.url)).rejects.toThrow("hang up");
  expect(proxy.refusals.take("an error that has nothing to do with it")).toEqual([]);
});

test("a request that is not one for a proxy is refused, and the next is served", async () => {
  const site = await closing(startSite());
  const { plain, tunnel } = await startEgress([`127.0.0.1:${site.port}`]);
  await expect(plain("/no-host")).rejects.toThrow("hang up");
  await expect(plain("file:///x")).rejects.toThrow("hang up");
  await expect(tunnel("no-port")).rejects.toThrow("hang up");
  await expect(tunnel("1.2.3.4.5:80")).rejects.toThrow("hang up");
  expect(await plain(`${site.url}/next`)).toContain("next");
});

test.each([
  ["its client goes", (_proxy, socket) => socket.destroy()],
  ["the upstream changes", (proxy) => proxy.useUpstream(undefined)],
  ["the proxy closes", (proxy) => proxy.close()],
])("a tunnel is cut at both ends when %s", async (_when, act) => {
  const server = await closing(startStubbornServer());
  const { tunnel, proxy } = await startEgress([server.place]);
  const { socket } = await tunnel(server.place);
  await once(socket, "data");
  expect(server.open.size).toBe(1);

  act(proxy, socket);
  await expect.poll(() => [server.open.size, socket.destroyed]).toEqual([0, true]);
});

describe.each([
  ["an HTTP", startHttpProxy],
  ["a SOCKS5", startSocksProxy],
])("%s upstream", (_kind, startUpstream) => {
  async function through(login, { allowed = true } = {}) {
    const [site, upstream] = await Promise.all([startSite(), startUpstream(LOGIN)].map(closing));
    const egress = await startEgress(allowed ? [`127.0.0.1:${upstream.port}`] : []);
    egress.proxy.useUpstream({ server: upstream.url, ...login });
    return { ...egress, site, upstream, place: `localhost:${site.port}` };
  }

  test("carries everything, and the site never sees its password", async () => {
    const { plain, tunnelled, site, upstream, place } = await through(LOGIN);
    expect(await plain(`http://${place}/plain`)).toContain("plain");
    expect(await tunnelled(place, "/tunnelled")).toContain("tunnelled");
    expect(upstream.asked).toEqual([place, place]);
    for (const { headers } of site.requests) expect(headers["proxy-authorization"]).toBeUndefined();
  });

  test("with a wrong password is a failure, never a direct connection", async () => {
    const { plain, tunnelled, site, place } = await through({ ...LOGIN, password: "wrong" });
    await expect(tunnelled(place, "/")).rejects.toThrow(/CONNECT gave 597|hang up/);
    await expect(plain(`http://${place}/`)).rejects.toThrow("hang up");
    expect(site.requests).toEqual([]);
  });

  test("has its own address checked", async () => {
    const { tunnel, proxy, upstream, place } = await through(LOGIN, { allowed: false });
    await expect(tunnel(place)).rejects.toThrow("hang up");
    expect(upstream.asked).toEqual([]);
    expect(proxy.refusals.take()[0]).toContain(`denied to 127.0.0.1:${upstream.port}`);
  });
});

test("an HTTPS upstream with an untrusted certificate is not given the password", async () => {
  const site = await closing(startSite());
  const upstream = await closing(startHttpProxy(LOGIN, selfSignedCertificate()));
  const { tunnel, proxy } = await startEgress([`127.0.0.1:${upstream.port}`]);
  proxy.useUpstream({ server: upstream.url, ...LOGIN });
  await expect(tunnel(`127.0.0.1:${site.port}`)).rejects.toThrow("hang up");
  expect(upstream.asked).toEqual([]);
});
