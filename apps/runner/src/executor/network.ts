import http from "node:http";
import https from "node:https";
import { HttpsProxyAgent } from "https-proxy-agent";
import type * as Undici from "undici";
import { Scope, unlessEnded } from "./scope.ts";

const NORMAL_CLOSURE = 1000;

/** Sends `fetch`, `WebSocket` and `node:http(s)` through the egress proxy. */
export class Network {
  private readonly proxyUrl: string;
  private agent: Undici.ProxyAgent | undefined;

  constructor(proxyUrl: string) {
    this.proxyUrl = proxyUrl;
    http.globalAgent = new HttpsProxyAgent(proxyUrl);
    https.globalAgent = new HttpsProxyAgent(proxyUrl);

    const { fetch } = globalThis;
    globalThis.fetch = async (input, init) =>
      unlessEnded(() =>
        Scope.within(undefined, () => {
          const routed = { dispatcher: this.dispatcher, ...init };
          return fetch(input, routed);
        }),
      );

    const define = (value: unknown): unknown => {
      Object.defineProperty(globalThis, "WebSocket", { value, writable: true });
      return value;
    };
    Object.defineProperty(globalThis, "WebSocket", {
      configurable: true,
      get: () => define(this.webSocketClass()),
      set: define,
    });
  }

  /** Drops the connections that are kept alive. */
  reset(): void {
    this.agent?.destroy().catch(() => {});
    this.agent = undefined;
  }

  private get dispatcher(): Undici.ProxyAgent {
    this.agent ??= new (undici().ProxyAgent)(this.proxyUrl);
    return this.agent;
  }

  private webSocketClass(): typeof Undici.WebSocket {
    return new Proxy(undici().WebSocket, {
      construct: (WebSocket, [url, second], subclass) => {
        const init = second?.constructor.name === "Object" ? second : { protocols: second };
        const socket: Undici.WebSocket = Scope.within(undefined, () =>
          Reflect.construct(WebSocket, [url, { dispatcher: this.dispatcher, ...init }], subclass),
        );
        const scope = Scope.owner;
        const dispatch = socket.dispatchEvent.bind(socket);
        socket.dispatchEvent = (event) =>
          !scope?.ended && Scope.within(scope, () => dispatch(event));
        scope?.onEnd(() => socket.close(NORMAL_CLOSURE));
        return socket;
      },
    });
  }
}

/** Loaded at its first use: most sessions never need its time or memory. */
function undici(): typeof Undici {
  return require("undici");
}
