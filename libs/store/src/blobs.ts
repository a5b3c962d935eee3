import { CHUNK_BYTES } from "@onetake/contract";
import type { Connection } from "./connection.ts";
import stageChunk from "./lua/stage-chunk.lua";
import { type Blob, mintId } from "./records.ts";

/** The blob was dropped or replaced while it was being read. */
export class BlobGone extends Error {
  override name = "BlobGone";
}

async function* inChunks(source: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<Buffer> {
  let held: Buffer[] = [];
  let heldBytes = 0;
  for await (const piece of source) {
    held.push(piece);
    heldBytes += piece.length;
    if (heldBytes < CHUNK_BYTES) continue;
    let rest = held.length === 1 ? piece : Buffer.concat(held);
    for (; rest.length >= CHUNK_BYTES; rest = rest.subarray(CHUNK_BYTES))
      yield rest.subarray(0, CHUNK_BYTES);
    held = [rest];
    heldBytes = rest.length;
  }
  // Always a last one, so that even an empty blob exists.
  yield Buffer.concat(held);
}

/** Large bytes, moved in chunks so that Redis is never busy with one of them for long. */
export class Blobs {
  private readonly connection: Connection;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  /** The blob expires unless a script adopts it. */
  async stage(source: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<Blob> {
    const blob: Blob = { id: mintId("blob"), size: 0, chunks: 0 };
    try {
      for await (const chunk of inChunks(source)) {
        await this.connection.run(stageChunk, { blob: blob.id, index: blob.chunks++ }, [chunk]);
        blob.size += chunk.length;
      }
    } catch (error) {
      this.discard(blob);
      throw error;
    }
    return blob;
  }

  /** Frees a staged blob ahead of its expiry. */
  discard(blob: Blob): void {
    const key = `${this.connection.prefix}staged:${blob.id}`;
    this.connection.send((redis) => redis.unlink(key)).catch(() => {});
  }

  async *read(blob: Blob): AsyncGenerator<Buffer> {
    const key = `${this.connection.prefix}blob:${blob.id}`;
    for (let index = 0; index < blob.chunks; index++) {
      const chunk = await this.connection.send((redis) => redis.hgetBuffer(key, String(index)));
      if (!chunk) throw new BlobGone();
      yield chunk;
    }
  }

  async readWhole(blob: Blob): Promise<Buffer | undefined> {
    const chunks: Buffer[] = [];
    try {
      for await (const chunk of this.read(blob)) chunks.push(chunk);
    } catch (error) {
      if (error instanceof BlobGone) return undefined;
      throw error;
    }
    return Buffer.concat(chunks);
  }
}
