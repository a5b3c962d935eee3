import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const INCLUDE = /^--- @include "(.+)"$/gm;
const COMMENT_LINE = /^\s*--.*\n/gm;

function expand(path, seen) {
  if (seen.has(path)) return "";
  seen.add(path);
  const { resolve } = createRequire(path);
  return readFileSync(path, "utf8").replace(INCLUDE, (_, name) => expand(resolve(name), seen));
}

/** A Lua file as a module whose default export is the script, with each include in it once. */
export function luaModule(path) {
  return `export default ${JSON.stringify(expand(path, new Set()).replace(COMMENT_LINE, ""))};`;
}
