import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { CONNECT_TIMEOUT, type HttpRequest, type Reply } from "./http.ts";

const CONNECT_TIMEOUT_MS = 10_000;

/** Not by `fetch`, whose first use costs a process over 100 ms. */
export async function sendHttp(url: string, { body, ...options }: HttpRequest): Promise<Reply> {
  const http = /^https:/i.test(url)
    ? process.getBuiltinModule("node:https")
    : process.getBuiltinModule("node:http");
  const request = http.request(url, options);
  const timer = setTimeout(() => {
    const socket = request.socket as (Socket & { secureConnecting?: boolean }) | null;
    if (!socket?.connecting && !socket?.secureConnecting) return;
    request.destroy(Object.assign(new Error("no connection in time"), { code: CONNECT_TIMEOUT }));
  }, CONNECT_TIMEOUT_MS);
  request.on("close", () => clearTimeout(timer));
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request.on("response", resolve).on("error", reject).end(body);
  });
  const bytes = new Uint8Array(Buffer.concat(await response.toArray()));
  // A refusal may come before the whole body has gone out.
  if (!request.writableFinished) request.destroy();
  return { status: response.statusCode as number, headers: response.headers, bytes };
}
