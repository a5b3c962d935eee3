import { once } from "node:events";
import { chmodSync } from "node:fs";
import { Agent, type Server as HttpServer, type IncomingMessage } from "node:http";
import { createServer, type Socket } from "node:net";
import { pipeline } from "node:stream";
import {
  type PrepareRequestFunctionOpts,
  type PrepareRequestFunctionResult,
  Server,
} from "proxy-chain";
import { canonicalHost, type Gate } from "./gate.ts";
import { Refusals } from "./refusals.ts";
import { openRoute, type Route, type Upstream } from "./route.ts";

const MAX_CONNECTIONS = 512;
/** As much as Chromium itself takes. Node's own limit is less than some sites' cookies. */
const MAX_HEADER_BYTES = 256 * 1024;

class UnixSocketProxy extends Server {
  /** Any answer would pass for the site's own, and `goto` or `page.request` would succeed. */
  override failRequest(request: IncomingMessage): void {
    request.socket.destroy();
  }

  /** proxy-chain drops a connection with no remote address, which a Unix socket never has. */
  override onConnection(socket: Socket): void {
    this.registerConnection(socket);
    socket.on("error", () => socket.destroy());
  }
}

/**
 * One sandbox's way out. proxy-chain speaks HTTP, but opens no connection: it is handed each one
 * ready, so none can pass the gate or outlive the sandbox.
 */
export class EgressProxy {
  readonly refusals = new Refusals();
  private readonly gate: Gate;
  private readonly proxy = new UnixSocketProxy({
    authRealm: "Onetake",
    prepareRequestFunction: (request) => this.prepare(request),
  });
  private readonly routes = new Set<AbortController>();
  private upstream: Upstream | undefined;

  constructor(gate: Gate) {
    this.gate = gate;
  }

  async listen(socketPath: string): Promise<void> {
    const server = Object.assign(this.proxy.server, {
      maxConnections: MAX_CONNECTIONS,
      maxHeaderSize: MAX_HEADER_BYTES,
      // A browser sends a request again, even a POST, if its idle connection closes under it.
      keepAliveTimeout: 0,
    });
    await once(server.listen(socketPath), "listening");
    // Failing to accept one connection, for want of descriptors, must not end the worker.
    server.on("error", () => {});
    // Its folder is private. The sandbox, which may run as another user, sees the socket alone.
    chmodSync(socketPath, 0o666);
  }

  /** `look` runs before any bytes from the sandbox are passed on, and may close the proxy to stop them. */
  beforeSending(look: () => void): void {
    this.proxy.server.on("connection", (socket) => socket.prependListener("data", look));
  }

  useUpstream(upstream: Upstream | undefined): void {
    this.upstream = upstream;
    this.cutConnections();
  }

  close(): void {
    this.proxy.server.close();
    this.cutConnections();
  }

  private cutConnections(): void {
    this.proxy.closeConnections();
    for (const route of this.routes) route.abort();
  }

  private async prepare(asked: PrepareRequestFunctionOpts): Promise<PrepareRequestFunctionResult> {
    const { socket, proxyUrl } = await this.open(asked);
    if (asked.isHttp || proxyUrl) {
      const httpAgent = Object.assign(new Agent(), { createConnection: () => socket });
      return { httpAgent, upstreamProxyUrl: proxyUrl };
    }
    const tunnel = createServer((client) => pipeline(client, socket, client, () => {}));
    return { customConnectServer: tunnel as HttpServer };
  }

  private async open({ request, hostname, port }: PrepareRequestFunctionOpts): Promise<Route> {
    // Pipelined requests open several routes from one connection.
    if (this.routes.size >= MAX_CONNECTIONS) throw new Error("Too many connections");
    const target = { host: canonicalHost(hostname), port };
    const route = new AbortController();
    const end = (): void => {
      route.abort();
      this.routes.delete(route);
      request.socket.off("close", end);
    };
    this.routes.add(route);
    request.socket.setMaxListeners(0).once("close", end);
    try {
      const opened = await openRoute(this.gate, target, this.upstream, route.signal);
      opened.socket.once("close", end);
      return opened;
    } catch (error) {
      if (!route.signal.aborted) this.refusals.note(target, error as Error, Boolean(this.upstream));
      end();
      throw error;
    }
  }
}
