import { TEXT_KEYS } from "@onetake/contract";
import { Mistake } from "./mistake.ts";

export interface Token {
  /** Without its outer quotes, and with its variables unexpanded. */
  text: string;
  quoted: boolean;
}

const CURLY_QUOTE = /[“”„‘’‚]/;
const QUOTED_TERM = new RegExp(`(?:${TEXT_KEYS.join("|")})=(?=["'])`, "y");

/** What a sticky pattern matches at `at`, or nothing. */
export function matchAt(pattern: RegExp, text: string, at: number): string {
  pattern.lastIndex = at;
  return pattern.exec(text)?.[0] ?? "";
}

export function skipSpace(text: string, at: number): number {
  return at + matchAt(/\s*/y, text, at).length;
}

export function tokenize(line: string): Token[] {
  const tokens: Token[] = [];
  for (let at = skipSpace(line, 0); at < line.length; at = skipSpace(line, at)) {
    const quoted = readQuoted(line, at);
    const end = quoted?.end ?? endOfBareToken(line, at);
    if (matchAt(/\S/y, line, end)) {
      throw new Mistake("A closing quote must be followed by a space. Escape a quote inside text.");
    }
    tokens.push({ text: quoted?.text ?? line.slice(at, end), quoted: quoted !== undefined });
    at = end;
  }
  return tokens;
}

/** The string that begins at `at`, if a quote stands there. */
export function readQuoted(text: string, at: number): { text: string; end: number } | undefined {
  const quote = text.charAt(at);
  refuseCurlyQuotes(quote);
  if (quote !== '"' && quote !== "'") return undefined;
  const end = endOfString(text, at);
  if (end === undefined) {
    refuseCurlyQuotes(text.slice(at));
    throw new Mistake(`A string that opens with ${quote} is never closed.`);
  }
  const body = text.slice(at + 1, end - 1);
  return { text: quote === "'" ? body.replaceAll("\\'", "'") : unescapeJson(body), end };
}

export function refuseCurlyQuotes(text: string): void {
  const [curly] = CURLY_QUOTE.exec(text) ?? [];
  if (curly) {
    throw new Mistake(
      `${curly} is a curly quote, as word processors write them. Use straight quotes: " or '.`,
    );
  }
}

/** `label="Sign in"` is one token, so that the quotes and spaces of its value stay as they are. */
function endOfBareToken(line: string, at: number): number {
  const key = matchAt(QUOTED_TERM, line, at);
  const from = (key && endOfString(line, at + key.length)) || at;
  return from + matchAt(/\S*/y, line, from).length;
}

function endOfString(text: string, start: number): number | undefined {
  const quote = text[start];
  for (let at = start + 1; at < text.length; at++) {
    if (text[at] === quote) return at + 1;
    if (text[at] === "\\" && (quote === '"' || text[at + 1] === quote)) at++;
  }
  return undefined;
}

function unescapeJson(body: string): string {
  // JSON has neither a bare tab nor the \$ that keeps a ${ literal.
  const json = body.replace(/\\.|\t/g, (found) =>
    found === "\\$" || found === "\t" ? JSON.stringify(found).slice(1, -1) : found,
  );
  try {
    return JSON.parse(`"${json}"`);
  } catch {
    throw new Mistake(
      "A string in double quotes must be valid JSON. Write a backslash as \\\\, or use single quotes.",
    );
  }
}
