import { type Limits, partsOfStorageState, Refusal, type StorageState } from "@onetake/contract";
import type { FoundSession, Store } from "@onetake/store";
import type { FastifyRequest } from "fastify";
import { contentBytes } from "./content-size.ts";
import { overLimit } from "./errors.ts";
import { sessionAddressOf } from "./input.ts";

export async function findSession(store: Store, request: FastifyRequest): Promise<FoundSession> {
  const found = await store.sessions.find(request.tenant, sessionAddressOf(request));
  if (!found) throw new Refusal("session_not_found");
  return found;
}

/** A `storage_state` in the form in which it is saved, if it is within the limit. */
export function stateParts(
  state: StorageState | undefined,
  limits: Limits,
): Map<string, Uint8Array> {
  const isTooLarge = contentBytes(state) > 2 * limits.stateBytes;
  const parts = state && !isTooLarge ? partsOfStorageState(state) : new Map<string, Uint8Array>();
  const bytes = [...parts.values()].reduce((sum, part) => sum + part.length, 0);
  if (isTooLarge || bytes > limits.stateBytes) throw overLimit("too_large", "stateBytes", limits);
  return parts;
}
