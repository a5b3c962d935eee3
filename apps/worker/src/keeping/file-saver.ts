import { LIMITS, type Limits, limitSetting, type StoredFile } from "@onetake/contract";
import { Serial } from "@onetake/deadline";
import { type Blob, BlobGone, type Folder, fileUrl, type Store } from "@onetake/store";
import type { Sandbox } from "../sandbox/index.ts";

export type FileStatus =
  | { status: "saved"; file?: StoredFile }
  | { status: "pending" }
  | { status: "dropped"; reason: string };

const UNCONFIRMED = "Too few replicas confirmed a change to a file";

/** The sandbox would not give the file, which no further try can change. */
class Unreadable extends Error {}

/** Keeps a sandbox's working folder and its files in Redis alike. Files cross only as bytes. */
export class FileSaver {
  private readonly store: Store;
  private readonly sandbox: Sandbox;
  private readonly folder: Folder;
  private readonly limits: Limits;
  private readonly transfers = new Serial();
  /** The version of each file that both sides last had. */
  private readonly agreed = new Map<string, Blob>();
  private readonly pending = new Map<string, { isRemoved: boolean }>();
  private readonly dropped = new Map<string, string>();

  constructor(store: Store, sandbox: Sandbox, folder: Folder, limits: Limits) {
    this.store = store;
    this.sandbox = sandbox;
    this.folder = folder;
    this.limits = limits;
  }

  statusOf(name: string): FileStatus {
    if (this.pending.has(name)) return { status: "pending" };
    const reason = this.dropped.get(name);
    if (reason) return { status: "dropped", reason };
    const blob = this.agreed.get(name);
    return {
      status: "saved",
      file: blob && { name, size: blob.size, url: fileUrl(this.folder, name) },
    };
  }

  take(changed: string[], removed: string[]): void {
    for (const name of removed) this.pending.set(name, { isRemoved: true });
    for (const name of changed) this.pending.set(name, { isRemoved: false });
    // Only a forged report names several times what a folder may hold.
    if (this.pending.size + this.dropped.size > 8 * this.limits.sessionFiles) {
      throw new Error("The sandbox reported too many files");
    }
  }

  /** Rejects if what is pending could not be stored. It then stays pending. */
  flush(): Promise<void> {
    return this.transfers.run(async () => {
      const removalsFirst = [...this.pending].sort(
        ([, a], [, b]) => Number(b.isRemoved) - Number(a.isRemoved),
      );
      for (const [name, change] of removalsFirst) {
        this.dropped.delete(name);
        await (change.isRemoved ? this.remove(name) : this.put(name));
        if (this.pending.get(name) === change) this.pending.delete(name);
      }
    });
  }

  /** Gives the sandbox what users uploaded or deleted. `read` runs while nothing is being stored. */
  mirror<Listing extends { files: Map<string, Blob> }>(
    read: () => Promise<Listing | undefined>,
  ): Promise<Listing | undefined> {
    return this.transfers.run(async () => {
      const listing = await read();
      if (!listing) return undefined;
      for (const name of this.agreed.keys()) {
        if (listing.files.has(name)) continue;
        await this.sandbox.channel.request("removeFile", { name });
        this.agreed.delete(name);
      }
      for (const [name, blob] of listing.files)
        if (this.agreed.get(name)?.id !== blob.id) await this.write(name, blob);
      return listing;
    });
  }

  private async write(name: string, blob: Blob): Promise<void> {
    let [offset, chunks] = [0, 0];
    try {
      for await (const chunk of this.store.files.read(blob)) {
        await this.sandbox.channel.request(
          "writeFile",
          { name, offset, last: ++chunks === blob.chunks },
          chunk,
        );
        offset += chunk.length;
      }
    } catch (error) {
      // Whoever replaced it raised the revision, so this runs again.
      if (error instanceof BlobGone) return;
      throw error;
    }
    this.agreed.set(name, blob);
    this.pending.delete(name);
  }

  private async remove(name: string): Promise<void> {
    const blob = this.agreed.get(name);
    if (blob && !(await this.store.files.remove(this.folder, name, blob)))
      throw new Error(UNCONFIRMED);
    this.agreed.delete(name);
  }

  private async put(name: string): Promise<void> {
    try {
      const put = await this.store.files.put(this.folder, name, this.read(name));
      if (put.outcome === "stored") {
        this.agreed.set(name, put.blob);
        if (!put.confirmed) throw new Error(UNCONFIRMED);
      } else if (put.outcome === "no_folder")
        this.dropped.set(name, "its session or call has ended");
      else
        this.dropped.set(
          name,
          `over the limit on ${LIMITS[put.limit].about} (${limitSetting(put.limit)})`,
        );
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      this.dropped.set(name, "it could not be read");
    }
  }

  private async *read(name: string): AsyncGenerator<Buffer> {
    for (let offset = 0, size = 1; offset < size; ) {
      const { value, bytes } = await this.sandbox.channel
        .request("readFile", { name, offset })
        .catch(() => {
          throw new Unreadable();
        });
      if (bytes.length === 0) return;
      yield bytes;
      offset += bytes.length;
      size = value?.size;
    }
  }
}
