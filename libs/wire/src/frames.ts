const HEADER_BYTES = 8;
export const NO_BYTES: Buffer = Buffer.alloc(0);

/** Two lengths, a JSON message, then bytes that nobody on the way has to parse. */
export function encodeFrame(message: unknown, bytes: Buffer): Buffer {
  const json = JSON.stringify(message);
  const jsonBytes = Buffer.byteLength(json);
  const frame = Buffer.allocUnsafe(HEADER_BYTES + jsonBytes + bytes.length);
  frame.writeUInt32BE(jsonBytes, 0);
  frame.writeUInt32BE(bytes.length, 4);
  frame.write(json, HEADER_BYTES);
  frame.set(bytes, HEADER_BYTES + jsonBytes);
  return frame;
}

export class FrameDecoder {
  private readonly maxFrameBytes: number;
  private readonly onFrame: (message: unknown, bytes: Buffer) => void;
  private chunks: Buffer[] = [];
  private heldBytes = 0;
  private neededBytes = HEADER_BYTES;

  constructor(maxFrameBytes: number, onFrame: (message: unknown, bytes: Buffer) => void) {
    this.maxFrameBytes = maxFrameBytes;
    this.onFrame = onFrame;
  }

  /** Hands on the frames that `chunk` completes. Throws on one that is too large or not JSON. */
  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.heldBytes += chunk.length;
    if (this.heldBytes < this.neededBytes) return;

    const held = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    let start = 0;
    this.neededBytes = HEADER_BYTES;
    while (held.length - start >= HEADER_BYTES) {
      const jsonEnd = start + HEADER_BYTES + held.readUInt32BE(start);
      const end = jsonEnd + held.readUInt32BE(start + 4);
      if (end - start > this.maxFrameBytes)
        throw new Error(`A message of ${end - start} bytes is over the limit`);
      if (held.length < end) {
        this.neededBytes = end - start;
        break;
      }
      const message: unknown = JSON.parse(held.toString("utf8", start + HEADER_BYTES, jsonEnd));
      this.onFrame(message, end > jsonEnd ? held.subarray(jsonEnd, end) : NO_BYTES);
      start = end;
    }
    this.heldBytes = held.length - start;
    this.chunks = this.heldBytes > 0 ? [held.subarray(start)] : [];
  }
}
