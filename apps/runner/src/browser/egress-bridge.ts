import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { pipeline } from "node:stream";

/** Gives the worker's proxy a loopback port, since Chromium cannot use a Unix socket. */
export async function bridgeEgress(socketPath: string): Promise<string> {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    pipeline(client, connect({ path: socketPath, allowHalfOpen: true }), client, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
