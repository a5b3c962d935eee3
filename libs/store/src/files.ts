import type { Limits } from "@onetake/contract";
import listFiles from "./lua/list-files.lua";
import putFile from "./lua/put-file.lua";
import removeFile from "./lua/remove-file.lua";
import type { Blob } from "./records.ts";
import type { Shared } from "./shared.ts";

/** The files of a session or of a throwaway call. A worker adds its fence: the epoch or the token. */
export type Folder = { tenant: string } & (
  | { session: string; epoch?: number }
  | { call: string; token?: number }
);

export type Put =
  /** Unless `confirmed`, a failover may forget the file. */
  | { outcome: "stored"; blob: Blob; confirmed: boolean }
  | { outcome: "over_limit"; limit: keyof Limits }
  | { outcome: "no_folder" };

class OverFileLimit extends Error {}

export function fileUrl(folder: Folder, name: string): string {
  const owner = "session" in folder ? `/browsers/${folder.session}` : `/calls/${folder.call}`;
  return `${owner}/files/${encodeURIComponent(name)}`;
}

/** Reads the names and blobs that a script returns in turn. */
export function blobsByName(payloads: Buffer[]): Map<string, Blob> {
  const files = new Map<string, Blob>();
  for (let index = 0; index < payloads.length; index += 2) {
    files.set(String(payloads[index]), JSON.parse(String(payloads[index + 1])));
  }
  return files;
}

export class Files {
  private readonly shared: Shared;

  constructor(shared: Shared) {
    this.shared = shared;
  }

  /** The file is replaced whole or not at all. */
  async put(folder: Folder, name: string, source: AsyncIterable<Buffer>): Promise<Put> {
    let blob: Blob;
    try {
      blob = await this.shared.blobs.stage(upTo(this.shared.config.limits.fileBytes, source));
    } catch (error) {
      if (error instanceof OverFileLimit) return { outcome: "over_limit", limit: "fileBytes" };
      throw error;
    }
    const { value, confirmed } = await this.shared
      .connectionToConfirm()
      .runConfirmed<Put | { outcome: "not_staged" }>(putFile, {
        folder,
        name,
        blob,
      });
    if (value.outcome === "not_staged")
      throw new Error("A file's chunks expired before it was stored");
    return value.outcome === "stored" ? { outcome: "stored", blob, confirmed } : value;
  }

  async list(folder: Folder): Promise<Map<string, Blob> | undefined> {
    const { value, payloads } = await this.shared.main.run<{ found: boolean }>(listFiles, {
      folder,
    });
    return value.found ? blobsByName(payloads) : undefined;
  }

  read(blob: Blob): AsyncGenerator<Buffer> {
    return this.shared.blobs.read(blob);
  }

  /** Says whether enough replicas confirmed it. */
  async remove(folder: Folder, name: string, blob: Blob): Promise<boolean> {
    const input = { folder, name, blob: blob.id };
    return (await this.shared.connectionToConfirm().runConfirmed(removeFile, input)).confirmed;
  }
}

async function* upTo(maxBytes: number, source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const piece of source) {
    bytes += piece.length;
    if (bytes > maxBytes) throw new OverFileLimit();
    yield piece;
  }
}
