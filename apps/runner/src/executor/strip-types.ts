import { SourceMap, type SourceMapPayload } from "node:module";
import { type Options, transform } from "sucrase";
import { parseInPieces } from "./pieces.ts";

const STRIP_TYPES: Options = {
  transforms: ["typescript"],
  disableESTransforms: true,
  keepUnusedImports: true,
};

const NAMESPACE = /(?<!\bdeclare )\b(namespace|module) +[\w$.]+ *\{/;

/** Lines and columns count from 1. */
export interface Position {
  line: number;
  column: number;
}

/** TypeScript without its types. Columns move, but no line does. */
export class Stripped {
  readonly javaScript: string;
  private readonly typeScript: string;
  private readonly pieces: { firstLine: number; text: string; map?: SourceMap }[] = [];

  /** Throws a `SyntaxError` with a `loc` if the code does not parse. */
  constructor(typeScript: string) {
    this.typeScript = typeScript;
    const outputs: string[] = [];
    let firstLine = 1;
    try {
      for (const { text, parsed } of parseInPieces(typeScript, strip)) {
        this.pieces.push({ firstLine, text });
        outputs.push(parsed);
        // Reading the output also flattens it, from a rope with two links for each token.
        firstLine += countLineBreaks(parsed);
      }
    } catch (error) {
      const { loc } = error as { loc?: Position };
      if (loc) loc.line += firstLine - 1;
      throw error;
    } finally {
      dropTokens();
    }
    this.javaScript = outputs.join("");
  }

  /** The TypeScript's column, for a position in the JavaScript. */
  columnOf({ line, column }: Position): number {
    const piece = this.pieces.findLast(({ firstLine }) => firstLine <= line);
    if (!piece) return column;
    piece.map ??= mapOf(piece.text);
    const lineInPiece = line - piece.firstLine;
    const entry = piece.map.findEntry(lineInPiece, column - 1);
    return "originalLine" in entry && entry.originalLine === lineInPiece
      ? entry.originalColumn + column - entry.generatedColumn
      : column;
  }

  /** Sucrase takes a namespace for a type, and drops it with its values. */
  findDroppedNamespace(): Position | undefined {
    if (!NAMESPACE.test(this.typeScript)) return undefined;
    const kept = this.javaScript.split("\n");
    for (const [index, line] of this.typeScript.split("\n").entries()) {
      const found = NAMESPACE.exec(line);
      if (found && !kept[index]?.includes(found[0]))
        return { line: index + 1, column: found.index + 1 };
    }
    return undefined;
  }

  /** Whether what was taken for type arguments, if anything, is spaced as in `a < b, c > (d)`. */
  onlyCompares(): boolean {
    const { typeScript, javaScript } = this;
    let same = 0;
    while (same < typeScript.length && typeScript[same] === javaScript[same]) same++;
    return same === typeScript.length || /^\s</.test(typeScript.slice(same - 1, same + 1));
  }
}

function strip(typeScript: string): string {
  return transform(typeScript, STRIP_TYPES).code;
}

function mapOf(typeScript: string): SourceMap {
  const { sourceMap } = transform(typeScript, {
    ...STRIP_TYPES,
    filePath: "piece.ts",
    sourceMapOptions: { compiledFilename: "piece.js" },
  });
  dropTokens();
  return new SourceMap(sourceMap as SourceMapPayload);
}

/** Sucrase holds on to its last tokens. */
function dropTokens(): void {
  strip("");
}

function countLineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
