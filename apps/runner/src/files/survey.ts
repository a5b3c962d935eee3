import { isUtf8 } from "node:buffer";
import { type BigIntStats, lstatSync, readdirSync } from "node:fs";
import { isFileName, limitSetting } from "@onetake/contract";

/** Begins the name of a file that is still being put in place. */
export const STAGING_PREFIX = ".onetake-staging-";
const MAX_NESTED_ENTRIES = 1000;

const IN_SUBFOLDER = "only files at the top of the working folder are kept";

export interface Entry {
  /** Differs once the entry has been changed or replaced. */
  stamp: string;
  /** Why it cannot be kept, if it cannot. */
  objection?: string;
}

export interface Survey {
  entries: Map<string, Entry>;
  hasSubfolders: boolean;
}

export function stampOf({ ino, size, mtimeNs }: BigIntStats): string {
  return `${ino} ${size} ${mtimeNs}`;
}

export function overFileLimit(maxBytes: number): string {
  return `it is over the limit of ${maxBytes} bytes set by ${limitSetting("fileBytes")}`;
}

/** Lists a folder, and the start of each subfolder. It follows no link. */
export function survey(folder: string, maxFileBytes: number): Survey {
  const found: Survey = { entries: new Map(), hasSubfolders: false };
  let nestedEntries = 0;

  // Paths are bytes, since a name that is not UTF-8 cannot be looked up as text.
  const walk = (path: Buffer, prefix: string): void => {
    for (const rawName of readdirSync(path, "buffer")) {
      const name = `${prefix}${rawName}`;
      if (prefix && ++nestedEntries > MAX_NESTED_ENTRIES) throw new Error("Too many to name");
      const child = Buffer.concat([path, Buffer.from("/"), rawName]);
      const stats = lstatSync(child, { bigint: true, throwIfNoEntry: false });
      if (!stats || name.startsWith(STAGING_PREFIX)) continue;
      if (stats.isDirectory()) descend(child, `${name}/`, stats);
      else {
        const objection = prefix ? IN_SUBFOLDER : objectionTo(rawName, stats, maxFileBytes);
        found.entries.set(name, { stamp: stampOf(stats), objection });
      }
    }
  };

  const descend = (path: Buffer, name: string, stats: BigIntStats): void => {
    found.hasSubfolders = true;
    try {
      walk(path, name);
    } catch {
      found.entries.set(name, { stamp: stampOf(stats), objection: IN_SUBFOLDER });
    }
  };

  walk(Buffer.from(folder), "");
  return found;
}

function objectionTo(name: Buffer, stats: BigIntStats, maxFileBytes: number): string | undefined {
  if (stats.isSymbolicLink()) return "it is a link, and links are never followed";
  if (!stats.isFile()) return "it is not a regular file";
  if (!isUtf8(name) || !isFileName(`${name}`)) {
    return "its name has a backslash or a control character, or is not UTF-8";
  }
  return stats.size > maxFileBytes ? overFileLimit(maxFileBytes) : undefined;
}
