const PIECE_CHARS = 8192;
const GROWTH = 4;
/** Of the code that remains, the most that is staked on a further guess. */
const MAX_STAKE = 1 / 8;
/** A line that begins with a word which cannot continue a finished statement. */
const LIKELY_STATEMENT = /\n(?=[A-Za-z_$])(?!(?:else|catch|finally|in|instanceof)\b)/g;

export interface Piece<Parsed> {
  /** Where it begins in the code, which is at the start of a line. */
  offset: number;
  text: string;
  parsed: Parsed;
}

/**
 * Parses code a few top-level statements at a time. Tokens and trees take a hundred times the size
 * of their code, and are cheap only if they die young. A cut is a guess until the text before it
 * parses, so only an error in all that remains is the code's own, and is thrown.
 */
export function* parseInPieces<Parsed>(
  code: string,
  parse: (text: string) => Parsed,
): Generator<Piece<Parsed>> {
  let offset = 0;
  let reach = PIECE_CHARS;
  while (offset < code.length) {
    LIKELY_STATEMENT.lastIndex = offset + reach;
    const end = LIKELY_STATEMENT.test(code) ? LIKELY_STATEMENT.lastIndex : code.length;
    const text = code.slice(offset, end);
    let parsed: Parsed;
    try {
      parsed = parse(text);
    } catch (error) {
      if (end === code.length) throw error;
      reach = text.length * GROWTH;
      if (reach > (code.length - offset) * MAX_STAKE) reach = code.length;
      continue;
    }
    yield { offset, text, parsed };
    offset = end;
    reach = PIECE_CHARS;
  }
}
