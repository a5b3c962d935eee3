import { blobsByName } from "./files.ts";
import giveUpSession from "./lua/give-up-session.lua";
import readRevision from "./lua/read-revision.lua";
import saveState from "./lua/save-state.lua";
import takeTurn from "./lua/take-turn.lua";
import type { Blob, Job } from "./records.ts";
import type { SessionBrowser } from "./sessions.ts";
import type { Shared } from "./shared.ts";

/** A session as its owner holds it. The epoch fences every write. */
export interface Placement {
  id: string;
  tenant: string;
  epoch: number;
  sleep_after_ms: number;
}

export type Turn =
  | { outcome: "throwaway"; call: string; tenant: string }
  | { outcome: "session"; session: Placement; browser: SessionBrowser; jobs?: Job[] }
  | { outcome: "nothing" };

/** See `lua/give-up-session.lua`. */
export type GiveUpReason = "idle" | "closed" | "evicted" | "lost" | "unopened";

export interface Revision {
  revision: number;
  retired: { name: string; closeTab: boolean }[];
  files: Map<string, Blob>;
}

/** Parts by name. Null removes one. */
export type StateChanges = Map<string, Buffer | null>;

/** Who owns what, and what an owner may do with a session. */
export class Placements {
  private readonly shared: Shared;

  constructor(shared: Shared) {
    this.shared = shared;
  }

  async takeTurn(worker: string, token: number): Promise<Turn> {
    const { value, payloads } = await this.shared.main.run<Turn>(takeTurn, { worker, token });
    return value.outcome === "session"
      ? { ...value, browser: JSON.parse(String(payloads[0])) }
      : value;
  }

  /** Says whether the session was given up. */
  async giveUp(worker: string, { id, epoch }: Placement, reason: GiveUpReason): Promise<boolean> {
    const input = { worker, session: id, epoch, reason };
    return (
      (await this.shared.main.run<{ outcome: string }>(giveUpSession, input)).value.outcome ===
      "given_up"
    );
  }

  /** Undefined once the session is no longer this owner's. */
  async readRevision({ id, epoch }: Placement, applied: number): Promise<Revision | undefined> {
    const { value, payloads } = await this.shared.main.run<Partial<Revision>>(readRevision, {
      session: id,
      epoch,
      applied,
    });
    if (value.revision === undefined) return undefined;
    return { revision: value.revision, retired: value.retired ?? [], files: blobsByName(payloads) };
  }

  /** Says whether the session is still this owner's. Throws unless the changes are safely stored. */
  async saveState(
    { id, epoch }: Placement,
    number: number,
    changes: StateChanges,
  ): Promise<boolean> {
    const removed: string[] = [];
    const parts: (string | Buffer)[] = [];
    let bytes = 0;
    for (const [name, part] of changes) {
      if (part) parts.push(name, part);
      else removed.push(name);
      bytes += part?.length ?? 0;
    }
    const { value, confirmed } = await this.shared.connectionToConfirm(bytes).runConfirmed<{
      outcome: string;
    }>(saveState, { session: id, epoch, number, removed: removed.length }, [...removed, ...parts]);
    if (value.outcome === "saved" && !confirmed)
      throw new Error("Too few replicas confirmed the state");
    return value.outcome === "saved";
  }
}
