import { Refusal } from "@onetake/contract";

/** Well short of the depth at which writing JSON overflows the stack. */
const MAX_DEPTH = 500;

/** The bytes that a JSON value holds once decoded, whatever escapes spelled it. */
export function contentBytes(value: unknown, depth = 0): number {
  if (value === undefined) return 0;
  if (typeof value === "string") return Buffer.byteLength(value);
  if (typeof value !== "object" || value === null) return String(value).length;
  if (depth > MAX_DEPTH) {
    throw new Refusal("invalid_request", {
      message: `The body is nested more than ${MAX_DEPTH} levels deep.`,
    });
  }
  let bytes = 0;
  if (Array.isArray(value)) for (const item of value) bytes += 1 + contentBytes(item, depth + 1);
  else
    for (const [key, item] of Object.entries(value))
      bytes += 1 + contentBytes(key) + contentBytes(item, depth + 1);
  return bytes;
}
