import { createHash } from "node:crypto";
import { lstatSync, rmSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";

/** A Unix socket's whole path must fit in 104 bytes. This leaves 32 for what follows the folder. */
const MAX_FOLDER_BYTES = 72;

/** A path to `folder` under which a socket can be named: its own, or else a link in /tmp. */
export function shortPathTo(folder: string): string {
  const link = linkFor(folder);
  if (!link) return resolve(folder);
  removeShortPath(folder);
  symlinkSync(resolve(folder), link);
  return link;
}

export function removeShortPath(folder: string): void {
  const link = linkFor(folder);
  if (!link) return;
  const isOurs = lstatSync(link, { throwIfNoEntry: false })?.uid === process.getuid?.();
  if (isOurs) rmSync(link, { force: true });
}

/** The name follows from the folder, so whoever cleans up after a killed process finds it. */
function linkFor(folder: string): string | undefined {
  const path = resolve(folder);
  if (Buffer.byteLength(path) <= MAX_FOLDER_BYTES) return undefined;
  const digest = createHash("sha256").update(`${process.getuid?.()}:${path}`).digest("hex");
  return `/tmp/onetake-${digest.slice(0, 24)}`;
}
