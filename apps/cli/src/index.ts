import { Client, type Connection } from "@onetake/client";
import { findServer, NoServer, unsandboxedWarning } from "./find-server.ts";

export * from "@onetake/client";

export class Onetake extends Client {
  /** By default it uses `ONETAKE_URL` and `ONETAKE_API_KEY`, or else a running `onetake dev`. */
  constructor(connection: Partial<Connection> = {}) {
    const server = findServer(connection);
    if (!server) {
      throw new NoServer(
        "No server was found: set ONETAKE_URL and ONETAKE_API_KEY, run `onetake dev`, or use startLocal().",
      );
    }
    super(server);
  }
}

export interface LocalOnetake extends Onetake {
  /** Saves the sessions and ends every process of the stack. */
  stop(): Promise<void>;
}

/** Starts Redis, an API node and a worker for this process, and gives a client of them. */
export async function startLocal(options: { dataDir?: string } = {}): Promise<LocalOnetake> {
  const { startLocalStack } = await import("./server/local-stack.ts");
  const stack = await startLocalStack(options);
  if (stack.unsandboxedBecause) process.emitWarning(unsandboxedWarning(stack.unsandboxedBecause));
  const client = new Onetake({ url: stack.url, apiKey: stack.apiKey });
  return Object.assign(client, { stop: () => stack.stop() });
}
