import { createHash } from "node:crypto";
import { lstatSync, rmSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";

const MAX_SOCKET_PATH_BYTES = 103;

/**
 * A path to `folder` that leaves room for `spareBytes` more in the name of a Unix socket: its own,
 * or else a link in /tmp.
 */
export function shortPathTo(folder: string, spareBytes: number): string {
  const path = resolve(folder);
  if (Buffer.byteLength(path) + spareBytes <= MAX_SOCKET_PATH_BYTES) return path;
  removeShortPath(path);
  symlinkSync(path, linkFor(path));
  return linkFor(path);
}

export function removeShortPath(folder: string): void {
  const link = linkFor(resolve(folder));
  const isOurs = lstatSync(link, { throwIfNoEntry: false })?.uid === process.getuid?.();
  if (isOurs) rmSync(link, { force: true });
}

/** The name follows from the folder, so whoever cleans up after a killed process finds it. */
function linkFor(path: string): string {
  const digest = createHash("sha256").update(`${process.getuid?.()}:${path}`).digest("hex");
  return `/tmp/onetake-${digest.slice(0, 20)}`;
}
