import { strict as assert } from "node:assert";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../../../test/fixtures/redis.ts";
import { httpClient } from "../http.ts";
import { BENCH_DIR, node24, type Peer, scratchFolder, startServer } from "./peer-process.ts";

const service = (port: number): string => `
  import { createServer } from "node:http2";
  import { createEndpointHandler, service } from "@restatedev/restate-sdk";
  const services = [service({ name: "bench", handlers: { one: async () => 1 } })];
  createServer(createEndpointHandler({ services })).listen(${port}, "127.0.0.1");`;

/** Calls a handler that returns 1, under a new idempotency key. */
export async function startRestate(): Promise<Peer> {
  const [servicePort, ingress, admin, fabric] = [
    await freePort(),
    await freePort(),
    await freePort(),
    await freePort(),
  ];
  const command = [node24(), "--input-type=module", "-e", service(servicePort)];
  const handler = await startServer(servicePort, command, BENCH_DIR, { RESTATE_LOGGING: "ERROR" });
  const program = join(
    BENCH_DIR,
    `node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
  );
  const flags =
    "--bind-ip 127.0.0.1 --advertised-host 127.0.0.1 --listen-mode tcp --log-filter error".split(
      " ",
    );
  const server = await startServer(ingress, [program, ...flags], scratchFolder(), {
    RESTATE_DISABLE_TELEMETRY: "true",
    RESTATE_BIND_PORT: fabric,
    RESTATE_INGRESS__BIND_PORT: ingress,
    RESTATE_ADMIN__BIND_PORT: admin,
  });

  const json = { "content-type": "application/json" };
  const deployment = JSON.stringify({ uri: `http://127.0.0.1:${servicePort}` });
  const registered = await httpClient(`http://127.0.0.1:${admin}`, json)(
    "POST",
    "/deployments",
    deployment,
  );
  assert.ok(registered.status < 300, registered.bytes.toString());
  const send = httpClient(`http://127.0.0.1:${ingress}`, json);
  async function run(index: number): Promise<void> {
    assert.equal(
      (
        await send("POST", "/bench/one", "{}", { "idempotency-key": `key-${index}` })
      ).bytes.toString(),
      "1",
    );
  }
  // Its ingress learns of the service a moment after its admin does.
  await run(-1).catch(() => sleep(3000));
  return { run, stop: async () => void (await Promise.all([server.kill(), handler.kill()])) };
}
