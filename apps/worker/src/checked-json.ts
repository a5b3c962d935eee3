import { isUtf8 } from "node:buffer";

/** Bytes from a sandbox go into an answer as they are, so they must be one whole JSON value. */
export function checkedJson(bytes: Buffer, maxBytes: number): Buffer | undefined {
  if (bytes.length === 0) return undefined;
  if (bytes.length > maxBytes || !isUtf8(bytes))
    throw new Error("A value is too large or not text");
  try {
    JSON.parse(bytes.toString());
  } catch {
    // The parser's own message quotes the value, which must not reach a log.
    throw new Error("A value is not JSON");
  }
  return bytes;
}
