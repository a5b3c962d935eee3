export const REDACTED = "[redacted]";

/** A shorter secret is hidden only where it stands alone: else an `e` would take every word apart. */
const MIN_EMBEDDED_LENGTH = 4;
/** From this length on, a secret is also known with spaces or hyphens put in, as in a card's number. */
const MIN_REGROUPED_LENGTH = 8;
const SEPARATORS = /[ -]+/g;
/** A URL inside a URL inside JSON. */
const MAX_ENCODINGS = 3;

const FOLDED = /[\s+\u200b\u00ad]{2,}|[^\S ]|[+\u200b\u00ad]|[İΣς]/g;
const ESCAPE = new RegExp(
  [
    "%[0-7][\\da-f]",
    "%[cd][\\da-f]%[89ab][\\da-f]",
    "%e[\\da-f](?:%[89ab][\\da-f]){2}",
    "%f[0-4](?:%[89ab][\\da-f]){3}",
    "\\\\(?:u[\\da-f]{4}|x[\\da-f]{2}|[\\\\\"'/bfnrt])",
    "&(?:amp|lt|gt|quot|#39|nbsp);",
  ].join("|"),
  "gi",
);
const NAMED_ESCAPES: Record<string, string> = {
  "\\b": "\b",
  "\\f": "\f",
  "\\n": "\n",
  "\\r": "\r",
  "\\t": "\t",
  "&amp;": "&",
  "&lt;": "<",
  "&gt;": ">",
  "&quot;": '"',
  "&#39;": "'",
  "&nbsp;": " ",
};

export type Redactor = (text: string) => string;

/** A text derived from another, which can say where each of its positions was in the original. */
interface Reading {
  text: string;
  origin(index: number): number;
}

export function redact(text: string, secrets: readonly string[]): string {
  return redactor(secrets)(text);
}

/**
 * Hides each secret in any case, spacing, URL encoding or string escaping. Browsers encode some
 * characters and leave others, so the text is decoded instead of the secret's spellings being listed.
 */
export function redactor(secrets: readonly string[]): Redactor {
  const spellings = secrets.flatMap((secret) => readingsOf(secret.trim())).map(({ text }) => text);
  const needles = new Set(spellings.filter((spelling) => spelling.trim() !== ""));
  if (needles.size === 0) return (text) => text;
  const ungrouped = [...needles]
    .map((needle) => needle.replace(SEPARATORS, ""))
    .filter(({ length }) => length >= MIN_REGROUPED_LENGTH);
  return (text) => {
    const spans = readingsOf(text).flatMap((reading) => [
      ...[...needles].flatMap((needle) => occurrences(reading, needle)),
      ...regroupedOccurrences(reading, ungrouped),
    ]);
    let redacted = "";
    let from = 0;
    for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
      if (start >= from) redacted += text.slice(from, start) + REDACTED;
      from = Math.max(from, end);
    }
    return redacted + text.slice(from);
  };
}

function asWritten(text: string): Reading {
  return { text, origin: (index) => index };
}

function readingsOf(text: string): Reading[] {
  let reading = asWritten(text);
  const readings = [fold(reading)];
  while (readings.length <= MAX_ENCODINGS) {
    const decoded = rewrite(reading, ESCAPE, decode);
    if (decoded.text === reading.text) break;
    reading = decoded;
    readings.push(fold(reading));
  }
  return readings;
}

/** İ and the sigmas go first: lower-casing lengthens the one, and spells the others by position. */
function fold(reading: Reading): Reading {
  const { text, origin } = rewrite(reading, FOLDED, (found) => {
    if (/[\s+]/.test(found)) return " ";
    return found === "İ" ? "i" : /[Σς]/.test(found) ? "σ" : "";
  });
  return { text: text.toLowerCase(), origin };
}

function decode(sequence: string): string {
  if (sequence.startsWith("%")) return Buffer.from(sequence.replaceAll("%", ""), "hex").toString();
  const code = /^\\[ux](.+)/i.exec(sequence)?.[1];
  if (code) return String.fromCharCode(Number.parseInt(code, 16));
  return NAMED_ESCAPES[sequence.toLowerCase()] ?? sequence.slice(1);
}

function rewrite(source: Reading, pattern: RegExp, replace: (found: string) => string): Reading {
  // From each of `ends` on, the rewritten text lags behind its source by the same entry of `lags`.
  const ends = [0];
  const lags = [0];
  let lag = 0;
  const text = source.text.replace(pattern, (found: string, at: number) => {
    const replacement = replace(found);
    lag += found.length - replacement.length;
    ends.push(at + found.length - lag);
    lags.push(lag);
    return replacement;
  });
  return { text, origin: (index) => source.origin(index + (lags[lastAtMost(ends, index)] ?? 0)) };
}

function lastAtMost(ascending: number[], limit: number): number {
  let [low, high] = [0, ascending.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((ascending[middle] as number) <= limit) low = middle;
    else high = middle - 1;
  }
  return low;
}

function occurrences({ text, origin }: Reading, needle: string): [number, number][] {
  const spans: [number, number][] = [];
  for (let at = text.indexOf(needle); at !== -1; ) {
    const end = at + needle.length;
    const hidden =
      needle.length >= MIN_EMBEDDED_LENGTH || !(continuesAt(text, at) || continuesAt(text, end));
    if (hidden) spans.push([origin(at), origin(end)]);
    at = text.indexOf(needle, hidden ? end : at + 1);
  }
  return spans;
}

function regroupedOccurrences(reading: Reading, needles: string[]): [number, number][] {
  if (needles.length === 0) return [];
  const joined = rewrite(asWritten(reading.text), SEPARATORS, () => "");
  // The end is found from the last character, so that the separator after it stays.
  return needles
    .flatMap((needle) => occurrences(asWritten(joined.text), needle))
    .map(([start, end]) => [
      reading.origin(joined.origin(start)),
      reading.origin(joined.origin(end - 1) + 1),
    ]);
}

/** Whether `index` falls inside a word or a number. */
function continuesAt(text: string, index: number): boolean {
  return index > 0 && /^(?:[a-z]{2}|\d{2})$/.test(text.slice(index - 1, index + 1));
}
