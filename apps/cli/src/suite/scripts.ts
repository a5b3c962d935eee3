import { readdir, stat } from "node:fs/promises";
import { join, relative } from "node:path";
import { unreadable } from "../input-files.ts";
import { UsageError } from "../usage-error.ts";

/** The files that are named, and the `.ad` files under the folders, each once. */
export async function findScripts(paths: string[]): Promise<string[]> {
  const found = new Set<string>();
  for (const path of paths) {
    const scripts = await scriptsAt(path).catch((error) => {
      throw unreadable(path, error);
    });
    if (scripts.length === 0) throw new UsageError(`There is no .ad script in ${path}.`);
    for (const script of scripts) found.add(relative(".", script));
  }
  return [...found];
}

async function scriptsAt(path: string): Promise<string[]> {
  return (await stat(path)).isDirectory() ? scriptsUnder(path) : [path];
}

async function scriptsUnder(folder: string): Promise<string[]> {
  const scripts: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    const path = join(folder, entry.name);
    if (entry.isDirectory()) scripts.push(...(await scriptsUnder(path)));
    else if (/\.ad$/i.test(entry.name)) scripts.push(path);
  }
  return scripts.sort();
}
