import { closeSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { type BrowserSession, Client, RequestError } from "@onetake/client";
import { SESSION_ID_PREFIX } from "@onetake/contract";
import { sleep } from "@onetake/deadline";
import { tryLockFolder } from "@onetake/process";
import { findServer, unsandboxedWarning } from "./find-server.ts";
import { interruption } from "./interruption.ts";
import { note, warn } from "./output/terminal.ts";
import { dataDir } from "./server/data-folder.ts";
import { UsageError } from "./usage-error.ts";

const TURN_POLL_MS = 100;
const QUIET_TRIES = 20;

export interface ServerFlags {
  url?: string;
  apiKey?: string;
}

/**
 * Does `work` with the server that is set or running, else with a stack started for it. Other
 * commands wait for that stack to end, since it would end under them, unless it is `lasting`.
 */
export async function withClient<T>(
  flags: ServerFlags,
  work: (client: Client) => Promise<T>,
  { lasting = false } = {},
): Promise<T> {
  const endTurn = (flags.url ?? process.env.ONETAKE_URL) ? () => {} : await takeTurn();
  const client = existingClient(flags);
  if (client) {
    endTurn();
    return work(client);
  }

  const interrupted = interruption();
  const { startLocalStack } = await import("./server/local-stack.ts");
  const stack = await startLocalStack();
  if (lasting) endTurn();
  if (stack.unsandboxedBecause) warn(unsandboxedWarning(stack.unsandboxedBecause));
  try {
    interrupted.throwIfAborted();
    return await work(new Client(stack));
  } finally {
    await stack.stop();
  }
}

/** Waits for the sole right to look for a local stack and to start one. It ends with the process. */
async function takeTurn(): Promise<() => void> {
  const folder = join(dataDir(), "command-turn");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (let tries = 1; ; tries++) {
    const lock = tryLockFolder(folder);
    if (lock !== undefined) return () => closeSync(lock);
    if (tries === QUIET_TRIES)
      note("Waiting for another command. With `onetake dev` they run at once.");
    await sleep(TURN_POLL_MS);
  }
}

function existingClient({ url, apiKey }: ServerFlags): Client | undefined {
  try {
    const server = findServer({ url, apiKey });
    return server && new Client(server);
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
}

/** Does `work` on a session, and creates a named one that is not there yet. */
export async function onSession<T>(
  client: Client,
  idOrName: string,
  work: (session: BrowserSession) => Promise<T>,
): Promise<T> {
  try {
    return await work(client.session(idOrName));
  } catch (error) {
    // A refusal that names a call is for one that was waiting when its session was deleted.
    const missing =
      error instanceof RequestError &&
      error.code === "session_not_found" &&
      !error.details?.call_id;
    if (!missing || idOrName.startsWith(SESSION_ID_PREFIX)) throw error;
    return work(await client.sessions.open(idOrName));
  }
}

/** Does `work` on the session if one is named, else in a throwaway browser. */
export function onBrowser<T>(
  client: Client,
  idOrName: string | undefined,
  work: (browser: Client | BrowserSession) => Promise<T>,
): Promise<T> {
  return idOrName === undefined ? work(client) : onSession(client, idOrName, work);
}
