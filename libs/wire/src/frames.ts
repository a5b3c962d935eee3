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
  bytes.copy(frame, HEADER_BYTES + jsonBytes);
  return frame;
}

export class FrameDecoder {
  private readonly maxFrameBytes: number;
  private chunks: Buffer[] = [];
  private heldBytes = 0;
  private neededBytes = HEADER_BYTES;

  constructor(maxFrameBytes: number) {
    this.maxFrameBytes = maxFrameBytes;
  }

  /** Yields the frames that `chunk` completes. Throws on one that is too large or not JSON. */
  *push(chunk: Buffer): Generator<{ message: unknown; bytes: Buffer }> {
    this.chunks.push(chunk);
    this.heldBytes += chunk.length;
    if (this.heldBytes < this.neededBytes) return;

    let held = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    this.neededBytes = HEADER_BYTES;
    while (held.length >= HEADER_BYTES) {
      const jsonEnd = HEADER_BYTES + held.readUInt32BE(0);
      const end = jsonEnd + held.readUInt32BE(4);
      if (end > this.maxFrameBytes) throw new Error(`A message of ${end} bytes is over the limit`);
      if (held.length < end) {
        this.neededBytes = end;
        break;
      }
      const message: unknown = JSON.parse(held.toString("utf8", HEADER_BYTES, jsonEnd));
      yield { message, bytes: held.subarray(jsonEnd, end) };
      held = held.subarray(end);
    }
    this.chunks = held.length > 0 ? [held] : [];
    this.heldBytes = held.length;
  }
}
