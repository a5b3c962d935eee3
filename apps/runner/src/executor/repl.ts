import { type Runtime as Inspected, Session } from "node:inspector";
import { inspect } from "node:util";
import type { Reply } from "@onetake/wire";
import { parse, type Token, tokTypes } from "acorn";
import type { Page } from "playwright-core";
import type { Outcome } from "../executor-protocol.ts";
import { imageOf } from "./repl-image.ts";
import { createRealm, defineDefault, type Globals } from "./repl-realm.ts";
import type { Runtime } from "./runtime.ts";
import { serialize } from "./serialize.ts";
import { Source, syntaxError } from "./source.ts";
import { describeThrown } from "./thrown.ts";

/** V8's REPL mode has no `import()`. This stands in for it, and is as long, so no column moves. */
const IMPORT = "$mport";
const HAND_OVER = "$handOver";
/** Declared after each cell's own names. It is hoisted, so it is new once V8 has accepted those. */
const ACCEPTED = "$accepted";
const OBJECT_GROUP = "cell";

const HELP = `page, context, browser    Playwright's objects; page is the active tab
repl.id                   changes when the REPL has lost its variables
repl.write(value)         adds text to the answer, with no newline
repl.emitImage(image)     adds a PNG, JPEG, GIF or WebP, given as bytes or a data URL
repl.help()               shows this
Top-level variables, functions and classes persist. await and import() work, as does TypeScript.
The value of a cell's last expression is its result, where it can be sent as JSON.
`;

/** Runs cells in V8's own REPL mode, which keeps top-level bindings live and lets them be redeclared. */
export class Repl {
  private readonly inspector = new Session();
  private readonly provided = new Map<string, unknown>();
  private readonly globals: Globals;
  private readonly contextId: number | undefined;
  private handed: unknown;
  private cells = 0;

  constructor(id: string, { output, importer }: Runtime) {
    this.inspector.connect();
    const { globals, contextId } = createRealm(this.inspector);
    this.globals = globals;
    this.contextId = contextId;
    globals.repl = {
      id,
      write: (value: unknown) =>
        output.text("write", typeof value === "string" ? value : inspect(value, { depth: 4 })),
      emitImage: (image: unknown) => output.image(...imageOf(image)),
      help: () => output.text("write", HELP),
    };
    Object.defineProperty(globals, HAND_OVER, {
      value: (value: unknown) => {
        this.handed = value;
      },
    });
    Object.defineProperty(globals, IMPORT, {
      value: (specifier: unknown, options?: ImportCallOptions) =>
        importer(String(specifier), options?.with),
    });
  }

  async run(code: string, page: Page, { connection, limits }: Runtime): Promise<Reply<Outcome>> {
    this.provide({ page, context: connection.context, browser: connection.browser });
    try {
      const source = new Source(`cell-${++this.cells}.ts`, code);
      const { expression, hasValue } = source.compile(prepareCell);
      const { value } = await this.evaluate(expression, source.path);
      return { value: {}, bytes: hasValue ? asJson(await value, limits.resultBytes) : undefined };
    } catch (error) {
      return { value: describeThrown(error) };
    } finally {
      // A stray rejection is noticed only once the microtasks have run.
      await new Promise(setImmediate);
    }
  }

  /** A name that a cell has given a value of its own keeps it. */
  private provide(values: Record<string, unknown>): void {
    const { globals, provided } = this;
    for (const [name, value] of Object.entries(values)) {
      provided.set(name, value);
      if (!(name in globals)) defineDefault(globals, name, () => provided.get(name));
    }
  }

  private async evaluate(expression: string, path: string): Promise<{ value: unknown }> {
    const acceptedBefore = this.globals[ACCEPTED];
    const request = {
      expression: `${expression}\n;function ${ACCEPTED}() {}\n//# sourceURL=${path}`,
      contextId: this.contextId,
      replMode: true,
      awaitPromise: true,
      objectGroup: OBJECT_GROUP,
    };
    const { result, exceptionDetails } = await new Promise<Inspected.EvaluateReturnType>(
      (resolve, reject) =>
        this.inspector.post("Runtime.evaluate", request, (error, reply) =>
          error ? reject(error) : resolve(reply as Inspected.EvaluateReturnType),
        ),
    );
    const value = this.valueOf(exceptionDetails?.exception ?? result);
    this.inspector.post("Runtime.releaseObjectGroup", { objectGroup: OBJECT_GROUP });
    if (!exceptionDetails) return { value };
    // A name declared again as another kind is refused before any of the cell runs.
    const hasRun = this.globals[ACCEPTED] !== acceptedBefore;
    if (!hasRun && value instanceof SyntaxError && /has already been declared$/.test(value.message))
      throw syntaxError(`SyntaxError: ${value.message}`, "Declare it as before, or assign to it.");
    throw value;
  }

  /** The value itself, for the inspector's description of it. */
  private valueOf({ objectId, value, unserializableValue }: Inspected.RemoteObject): unknown {
    if (!objectId) return unserializableValue ? Number(unserializableValue) : value;
    this.inspector.post("Runtime.callFunctionOn", {
      objectId,
      functionDeclaration: `function () { "use strict"; ${HAND_OVER}(this) }`,
    });
    const { handed } = this;
    this.handed = undefined;
    return handed;
  }
}

function prepareCell(javaScript: string): { expression: string; hasValue: boolean } {
  const pieces: string[] = [];
  let copied = 0;
  let recent: (Token | undefined)[] = [];
  const { body } = parse(javaScript, {
    ecmaVersion: "latest",
    allowAwaitOutsideFunction: true,
    onToken(token) {
      const [before, last] = recent;
      recent = [last, token];
      const isMember = before?.type === tokTypes.dot || before?.type === tokTypes.questionDot;
      if (last?.type !== tokTypes._import || token.type !== tokTypes.parenL || isMember) return;
      pieces.push(javaScript.slice(copied, last.start), IMPORT);
      copied = last.end;
    },
  });
  const last = body.findLast(({ type }) => type !== "EmptyStatement");
  return {
    expression: pieces.join("") + javaScript.slice(copied),
    hasValue: last?.type === "ExpressionStatement",
  };
}

/** `await page.goto(url)` is a fine last line, so a value that is no JSON is left out, not refused. */
function asJson(value: unknown, maxBytes: number): Buffer | undefined {
  try {
    return value === undefined ? undefined : serialize(value, maxBytes);
  } catch (error) {
    if (describeThrown(error).failure.error_code === "result_too_large") throw error;
    return undefined;
  }
}
