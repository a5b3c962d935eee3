import { SourceMap, type SourceMapPayload } from "node:module";
import { getLineInfo, type Program, parse } from "acorn";
import { type Options, transform } from "sucrase";
import { CallFailure } from "./call-failure.ts";

/** User code's files are named under this folder, by which its frames are told from ours. */
export const USER_FOLDER = "/.onetake/";
const POSITION = /\/\.onetake\/([\w.-]+):(\d+):(\d+)/g;

const STRIP_TYPES: Options = {
  transforms: ["typescript"],
  disableESTransforms: true,
  keepUnusedImports: true,
};

const NAMESPACE = /(?<!\bdeclare )\b(namespace|module) +[\w$.]+ *\{/;

/** The sources whose columns moved, as when their types were taken out. No line ever moves. */
const stripped = new Map<string, Source>();
const MAX_STRIPPED = 256;

export function syntaxError(error: string, hint?: string): CallFailure {
  return new CallFailure({ error, error_code: "syntax_error", dispatched: "no", hint });
}

/** A caller's code, and the JavaScript that runs for it. */
export class Source {
  readonly path: string;
  javaScript: string;
  private readonly name: string;
  private readonly written: string;
  private map: SourceMap | undefined;
  private hasTypes = false;
  private inserted: { line: number; column: number; length: number } | undefined;

  constructor(name: string, written: string) {
    this.name = name;
    this.path = USER_FOLDER + name;
    this.written = written;
    this.javaScript = written;
    stripped.delete(name);
  }

  /**
   * Compiles the code as it stands, which is fastest, and else without its types. `f<T>(x)` is also
   * JavaScript, with another meaning, so code that holds that goes the other way round.
   */
  compile<T>(compiler: (javaScript: string) => T): T {
    if (!/[^=]>\s*[(`]/.test(this.written) || onlyCompares(this.written)) {
      try {
        return compiler(this.written);
      } catch {}
    }
    this.stripTypes();
    this.refuseNamespaces();
    try {
      return compiler(this.javaScript);
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** Adds to the JavaScript, once, and keeps the caller's own positions. */
  insert(offset: number, text: string): void {
    const { javaScript } = this;
    this.inserted = { ...getLineInfo(javaScript, offset), length: text.length };
    this.javaScript = javaScript.slice(0, offset) + text + javaScript.slice(offset);
    stripped.set(this.name, this);
  }

  /** The caller's own column, for one of the JavaScript. Both count from 1, as lines do. */
  columnOf(line: number, shown: number): number {
    const { inserted } = this;
    const column =
      inserted?.line === line && shown > inserted.column ? shown - inserted.length : shown;
    if (!this.hasTypes) return column;
    this.map ??= new SourceMap(
      transform(this.written, {
        ...STRIP_TYPES,
        filePath: this.name,
        sourceMapOptions: { compiledFilename: this.name },
      }).sourceMap as SourceMapPayload,
    );
    dropTokens();
    const entry = this.map.findEntry(line - 1, column - 1);
    return "originalLine" in entry && entry.originalLine === line - 1
      ? entry.originalColumn + column - entry.generatedColumn
      : column;
  }

  private stripTypes(): void {
    try {
      this.javaScript = transform(this.written, STRIP_TYPES).code;
      this.hasTypes = this.javaScript !== this.written;
      if (this.hasTypes) stripped.set(this.name, this);
      if (stripped.size > MAX_STRIPPED) stripped.delete(stripped.keys().next().value as string);
    } catch (error) {
      const { message, loc } = error as ParseError;
      throw this.at(message, loc?.line ?? 1, loc?.column ?? 1);
    } finally {
      dropTokens();
    }
  }

  /** Sucrase takes a namespace for a type, and drops it with its values. */
  private refuseNamespaces(): void {
    if (!NAMESPACE.test(this.written)) return;
    const kept = this.javaScript.split("\n");
    for (const [index, line] of this.written.split("\n").entries()) {
      const found = NAMESPACE.exec(line);
      if (found && !kept[index]?.includes(found[0]))
        throw this.at("A namespace is not supported; use an object", index + 1, found.index + 1);
    }
  }

  /** V8 gives no position with its syntax errors, so the parser is asked for one. */
  private explain(thrown: unknown): CallFailure {
    let error = thrown as ParseError;
    try {
      if (!error.loc) parseBody(this.javaScript);
    } catch (located) {
      error = located as ParseError;
    }
    if (!error.loc) return syntaxError(`SyntaxError: ${error.message}`);
    const { line, column } = error.loc;
    return this.at(error.message, line, this.columnOf(line, column + 1));
  }

  private at(message: string, line: number, column: number): CallFailure {
    const cause = message.replace(/ \(\d+:\d+\)$/, "");
    const failure = syntaxError(
      `SyntaxError: ${cause} (line ${line}, column ${column})`,
      cause.startsWith("'import' and 'export'")
        ? 'The code is not a module. Load one with `const fs = await import("node:fs")`, and export nothing.'
        : undefined,
    );
    failure.stack = `SyntaxError: ${cause}\n    at ${this.name}:${line}:${column}`;
    return failure;
  }
}

/** Whether what TypeScript takes for type arguments is spaced as comparisons are: `a < b, c > (d)`. */
function onlyCompares(written: string): boolean {
  try {
    const { code } = transform(written, STRIP_TYPES);
    let same = 0;
    while (same < written.length && written[same] === code[same]) same++;
    return same === written.length || /^\s</.test(written.slice(same - 1, same + 1));
  } catch {
    return true;
  } finally {
    dropTokens();
  }
}

/** Sucrase holds on to its last tokens, which take nearly a hundred times the size of their code. */
function dropTokens(): void {
  transform("", STRIP_TYPES);
}

interface ParseError extends Error {
  loc?: { line: number; column: number };
}

export function parseBody(javaScript: string): Program {
  return parse(javaScript, {
    ecmaVersion: "latest",
    allowAwaitOutsideFunction: true,
    allowReturnOutsideFunction: true,
  });
}

/** Rewrites each position in user code to the caller's own. */
export function withOwnPositions(text: string): string {
  return text.replace(POSITION, (_, name: string, line: string, column: string) => {
    const own = stripped.get(name)?.columnOf(Number(line), Number(column)) ?? column;
    return `${name}:${line}:${own}`;
  });
}
