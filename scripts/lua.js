import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const INCLUDE = /^--- @include "(.+)"$/gm;
const FUNCTION = /^local function (\w+)\(.*?^end\n/gms;
const COMMENT_LINE = /^\s*--.*\n/gm;

function expand(path, seen) {
  if (seen.has(path)) return "";
  seen.add(path);
  const { resolve } = createRequire(path);
  return readFileSync(path, "utf8").replace(INCLUDE, (_, name) => expand(resolve(name), seen));
}

/** Redis makes each of a script's functions anew on every run, so those that it never calls are left out. */
function withoutUnused(script) {
  const isUsed = (name) => script.split(new RegExp(`\\b${name}\\b`)).length > 2;
  const shorter = script.replace(FUNCTION, (definition, name) => (isUsed(name) ? definition : ""));
  return shorter === script ? script : withoutUnused(shorter);
}

/** A Lua file as a module whose default export is the script, with each include in it once. */
export function luaModule(path) {
  const script = withoutUnused(expand(path, new Set()).replace(COMMENT_LINE, ""));
  return `export default ${JSON.stringify(script)};`;
}
