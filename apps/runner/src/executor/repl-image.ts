import { types } from "node:util";

/** How each kind of image begins, as Latin-1 text. */
const SIGNATURES = {
  "image/png": /^\x89PNG/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8/,
  "image/webp": /^RIFF.{4}WEBP/s,
};

/** The type and bytes of what was given to `repl.emitImage`. The bytes decide the type. */
export function imageOf(image: unknown): [mimeType: string, bytes: Buffer] {
  const bytes = bytesOf(image);
  const start = bytes.toString("latin1", 0, 12);
  const kind = Object.entries(SIGNATURES).find(([, signature]) => signature.test(start));
  if (!kind) throw new TypeError("repl.emitImage takes a PNG, JPEG, GIF or WebP, and this is none");
  return [kind[0], bytes];
}

function bytesOf(image: unknown): Buffer {
  if (types.isAnyArrayBuffer(image)) return Buffer.from(image);
  if (ArrayBuffer.isView(image))
    return Buffer.from(image.buffer, image.byteOffset, image.byteLength);
  if (typeof image === "string" && /^data:[^,]*;base64,/.test(image))
    return Buffer.from(image.slice(image.indexOf(",") + 1), "base64");
  throw new TypeError("repl.emitImage takes bytes or a base64 data URL");
}
