import { once } from "node:events";
import { isIP, type Socket } from "node:net";
import { connect as startTls } from "node:tls";
import type { BrowserOptions } from "@onetake/contract";
import { SocksClient } from "socks";
import { canonicalHost, type Gate, type Target } from "./gate.ts";

export type Upstream = NonNullable<BrowserOptions["proxy"]>;

export interface Route {
  socket: Socket;
  /** Present when the socket leads to an HTTP proxy, which has yet to be asked for the target. */
  proxyUrl?: string;
}

const DEFAULT_PORTS: Record<string, number> = { "http:": 80, "https:": 443, "socks5:": 1080 };

/** With an upstream, its address is the one that is checked, and it resolves the target's name. */
export async function openRoute(
  gate: Gate,
  target: Target,
  upstream: Upstream | undefined,
  signal: AbortSignal,
): Promise<Route> {
  if (!upstream) return { socket: await gate.connect(target, signal) };

  const { server, username = "", password = "" } = upstream;
  const url = new URL(server);
  const host = canonicalHost(url.hostname);
  const port = Number(url.port || DEFAULT_PORTS[url.protocol]);
  const socket = await gate.connect({ host, port }, signal);

  if (url.protocol === "socks5:") {
    await SocksClient.createConnection({
      command: "connect",
      destination: target,
      existing_socket: socket,
      proxy: { type: 5, host, port, userId: username, password },
    });
    return { socket };
  }

  const credentials = `${encodeURIComponent(username)}:${encodeURIComponent(password)}`;
  const proxyUrl = `http://${credentials}@${url.hostname}:${port}`;
  if (url.protocol === "http:") return { socket, proxyUrl };

  const secure = startTls({ socket, host, servername: isIP(host) ? undefined : host });
  secure.on("error", () => socket.destroy());
  await once(secure, "secureConnect", { signal });
  return { socket: secure, proxyUrl };
}
