import { type QueryTerm, STATE_KEYS, TEXT_KEYS } from "@onetake/contract";
import { Mistake } from "./mistake.ts";
import { matchAt, readQuoted, skipSpace } from "./tokens.ts";

const MAX_TERMS = 32;
const SELECTOR_START = new RegExp(
  String.raw`^(?:\|\||(?:${TEXT_KEYS.join("|")})=|(?:${STATE_KEYS.join("|")})(?:=|$))`,
);

export function beginsLikeSelector(text: string): boolean {
  return SELECTOR_START.test(text);
}

/** `expand` is applied to each value once it has been cut out, so that none can add a term. */
export function parseSelector(source: string, expand: (text: string) => string): QueryTerm[][] {
  let terms: QueryTerm[] = [];
  const alternatives = [terms];
  let count = 0;
  for (let at = skipSpace(source, 0); at < source.length; at = skipSpace(source, at)) {
    if (++count > MAX_TERMS) throw new Mistake(`A selector has at most ${MAX_TERMS} parts.`);
    if (source.startsWith("||", at)) {
      terms = [];
      alternatives.push(terms);
      at += 2;
      continue;
    }
    const key = matchAt(/[a-z]*/iy, source, at);
    at += key.length;
    const value = source[at] === "=" ? readValue(source, at + 1) : undefined;
    terms.push(termOf(key.toLowerCase(), value && expand(value.text)));
    at = value?.end ?? at;
  }
  if (alternatives.some(({ length }) => length === 0)) {
    throw new Mistake("A selector, and each side of a ||, needs a term such as id=save.");
  }
  return alternatives;
}

function readValue(source: string, at: number): { text: string; end: number } {
  const quoted = readQuoted(source, at);
  if (quoted) return quoted;
  const length = source.slice(at).search(/\s|\|\||$/);
  if (length === 0) throw new Mistake('A selector\'s key needs a value. An empty one is "".');
  return { text: source.slice(at, at + length), end: at + length };
}

function termOf(key: string, value: string | undefined): QueryTerm {
  const textKey = TEXT_KEYS.find((known) => known === key);
  if (textKey && value !== undefined) return { key: textKey, text: value };
  const stateKey = STATE_KEYS.find((known) => known === key);
  if (!stateKey) {
    throw new Mistake(
      `A selector is made of KEY=VALUE, with the keys ${TEXT_KEYS.join(", ")}, and of ${STATE_KEYS.join(", ")}. Quote a value that has spaces. A comment needs a line of its own.`,
    );
  }
  const holds = value?.toLowerCase() ?? "true";
  if (holds !== "true" && holds !== "false") throw new Mistake(`${key} is true or false.`);
  return { key: stateKey, holds: holds === "true" };
}
