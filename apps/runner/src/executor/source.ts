import { getLineInfo, type Program, parse } from "acorn";
import { CallFailure } from "./call-failure.ts";
import { type Position, Stripped } from "./strip-types.ts";

/** User code's files are named under this folder, by which its frames are told from ours. */
export const USER_FOLDER = "/.onetake/";
const POSITION = /\/\.onetake\/([\w.-]+):(\d+):(\d+)/g;

const MAY_HAVE_TYPE_ARGUMENTS = /[^=]>\s*[(`]/;

/** The sources whose columns moved, as when their types were taken out. No line ever moves. */
const moved = new Map<string, Source>();
const MAX_MOVED = 256;

export function syntaxError(error: string, hint?: string): CallFailure {
  return new CallFailure({ error, error_code: "syntax_error", dispatched: "no", hint });
}

/** A caller's code, and the JavaScript that runs for it. */
export class Source {
  readonly path: string;
  javaScript: string;
  private readonly name: string;
  private readonly written: string;
  private stripped: Stripped | undefined;
  private inserted: { line: number; column: number; length: number } | undefined;

  constructor(name: string, written: string) {
    this.name = name;
    this.path = USER_FOLDER + name;
    this.written = written;
    this.javaScript = written;
    moved.delete(name);
  }

  /**
   * Compiles the code as it stands, which is fastest, and else without its types. `f<T>(x)` is also
   * JavaScript, with another meaning, so code that holds that goes the other way round.
   */
  compile<T>(compiler: (javaScript: string) => T): T {
    const early = MAY_HAVE_TYPE_ARGUMENTS.test(this.written) ? tryStrip(this.written) : undefined;
    if (!early || early.onlyCompares()) {
      try {
        return compiler(this.written);
      } catch {}
    }
    this.adopt(early ?? this.strip());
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
    this.remember();
  }

  /** The caller's own column, for one of the JavaScript. Both count from 1, as lines do. */
  columnOf(line: number, shown: number): number {
    const { inserted } = this;
    const column =
      inserted?.line === line && shown > inserted.column ? shown - inserted.length : shown;
    return this.stripped?.columnOf({ line, column }) ?? column;
  }

  private strip(): Stripped {
    try {
      return new Stripped(this.written);
    } catch (error) {
      const { message, loc = { line: 1, column: 1 } } = error as ParseError;
      throw this.at(message, loc);
    }
  }

  private adopt(stripped: Stripped): void {
    const namespace = stripped.findDroppedNamespace();
    if (namespace) throw this.at("A namespace is not supported; use an object", namespace);
    if (stripped.javaScript === this.written) return;
    this.stripped = stripped;
    this.javaScript = stripped.javaScript;
    this.remember();
  }

  private remember(): void {
    moved.set(this.name, this);
    if (moved.size > MAX_MOVED) moved.delete(moved.keys().next().value as string);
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
    return this.at(error.message, { line, column: this.columnOf(line, column + 1) });
  }

  private at(message: string, { line, column }: Position): CallFailure {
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

function tryStrip(written: string): Stripped | undefined {
  try {
    return new Stripped(written);
  } catch {
    return undefined;
  }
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
    const own = moved.get(name)?.columnOf(Number(line), Number(column)) ?? column;
    return `${name}:${line}:${own}`;
  });
}
