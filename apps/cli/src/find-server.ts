import type { Connection } from "@onetake/client";
import { dataDir, findRunningStack } from "./server/data-folder.ts";

export class NoServer extends Error {
  override readonly name = "NoServer";
}

/** The server that is given, else the one in the environment, else a stack running here. */
export function findServer(given: Partial<Connection>): Connection | undefined {
  const url = given.url ?? (process.env.ONETAKE_URL || undefined);
  const apiKey = given.apiKey ?? (process.env.ONETAKE_API_KEY || undefined);
  if (url !== undefined && apiKey !== undefined) return { ...given, url, apiKey };

  const running = findRunningStack(dataDir());
  if (url === undefined && apiKey === undefined) return running && { ...given, ...running };
  // The local key goes to the local stack alone.
  if (running && (url ?? running.url).replace(/\/$/, "") === running.url) {
    return { ...given, url: running.url, apiKey: apiKey ?? running.apiKey };
  }
  throw new NoServer(
    url === undefined
      ? "An API key is set, but no server: set ONETAKE_URL too."
      : "A server is set, but no API key: set ONETAKE_API_KEY too.",
  );
}

export function unsandboxedWarning(because: string): string {
  return `Code runs without a sandbox, with your rights. ${because}`;
}
