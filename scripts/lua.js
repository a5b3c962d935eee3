import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const INCLUDE = /^--- @include "(.+)"$/gm;
const THROUGH_INCLUDES = /^.*^--- @include .*?\n/ms;
const FUNCTION = /^local function (\w+)\(.*?^end\n/gms;
const COMMENT_LINE = /^\s*--.*\n/gm;

function expand(path, text, seen) {
  return text.replace(INCLUDE, (_, name) => {
    const included = createRequire(path).resolve(name);
    if (seen.has(included)) return "";
    return expand(included, readFileSync(included, "utf8"), seen.add(included));
  });
}

/** Redis makes each of a script's functions anew on every run, so those that it never calls are left out. */
function withoutUnused(script) {
  const isUsed = (name) => script.split(new RegExp(`\\b${name}\\b`)).length > 2;
  const shorter = script.replace(FUNCTION, (definition, name) => (isUsed(name) ? definition : ""));
  return shorter === script ? script : withoutUnused(shorter);
}

/**
 * A Lua file as a module whose default export is the script: each include once, and then the file's own
 * code, as the function that the prelude's `serve` calls for each request.
 */
export function luaModule(path) {
  const source = readFileSync(path, "utf8");
  const [head] = THROUGH_INCLUDES.exec(source);
  const includes = expand(path, head, new Set());
  const whole = `${includes}return serve(function(input, payloads)${source.slice(head.length)}end)`;
  const script = withoutUnused(whole.replace(COMMENT_LINE, ""));
  return `export default ${JSON.stringify(script)};`;
}
