import { hash } from "node:crypto";
import { stringify } from "safe-stable-stringify";

const KEY = /^[\x20-\x7e]{1,255}$/;
const STRUCTURED_STRING = /^"((?:[^"\\]|\\["\\])*)"$/;
/** 132 bits of the digest. */
const FINGERPRINT_CHARS = 22;

/** The key that a header spells, bare or as the IETF's quoted string, if it is a valid one. */
export function parseIdempotencyKey(header: string): string | undefined {
  const key = STRUCTURED_STRING.exec(header)?.[1]?.replace(/\\(.)/g, "$1") ?? header;
  return KEY.test(key) ? key : undefined;
}

/** Equal for requests that differ only in the order of their fields. */
export function fingerprint(request: object): string {
  return hash("sha256", stringify(request), "base64url").slice(0, FINGERPRINT_CHARS);
}
