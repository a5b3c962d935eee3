import { compileFunction } from "node:vm";
import type { Expression, ModuleDeclaration, Statement, Super } from "acorn";
import type { Browser, BrowserContext, Page } from "playwright-core";
import { parseInPieces } from "./pieces.ts";
import { parseBody, Source, syntaxError } from "./source.ts";

export type Importer = (specifier: string, attributes?: { type?: string }) => Promise<object>;
type Body = (
  page: Page,
  context: BrowserContext,
  browser: Browser,
  args: unknown,
) => () => Promise<unknown>;

type TopLevel = Statement | ModuleDeclaration;

/** What the code's top level holds. */
interface Outline {
  onlyDefines: boolean;
  functionNames: Set<string>;
  /** The last statement that is no function declaration. Its positions count from `lastOffset`. */
  last?: TopLevel;
  lastOffset: number;
}

/** Spares code with neither a function nor a `then` in it a second parse. */
const MAY_NEED_AN_OUTLINE = /=>|\bfunction\b|\.\s*then\b/;

/** Compiles the body of an async function. Throws a `syntax_error` before any of it has run. */
export function compileBody(code: string, importer: Importer): Body {
  const source = new Source("code.ts", code);
  const compiler = (javaScript: string) =>
    // The inner function lets the code declare `page` and the others for itself.
    compileFunction(
      `return (async () => {\n${javaScript}\n})`,
      ["page", "context", "browser", "args"],
      {
        filename: source.path,
        lineOffset: -1,
        importModuleDynamically: javaScript.includes("import")
          ? (specifier, _referrer, attributes) => importer(specifier, attributes) as never
          : undefined,
      },
    ) as Body;
  const body = source.compile(compiler);
  const outline = MAY_NEED_AN_OUTLINE.test(code) ? outlineOf(source.javaScript) : undefined;
  if (!outline) return body;
  if (outline.onlyDefines) {
    throw syntaxError(
      "The code only defines a function and never calls it. Send the function's body instead.",
      "For example, send `return page.title()` in place of `async (page) => page.title()`.",
    );
  }

  // A script ends by starting its work, as in `main().catch(…)`, and expects to be waited for.
  const { last, lastOffset, functionNames } = outline;
  if (last?.type !== "ExpressionStatement") return body;
  const { expression } = last;
  const call = expression.type === "UnaryExpression" ? expression.argument : expression;
  if (!startsWork(call, functionNames)) return body;
  if (call === expression) source.insert(lastOffset + last.start, "return ");
  else source.insert(lastOffset + call.start, " await ");
  return compiler(source.javaScript);
}

/** Nothing for code that has no statement, or that only V8 can parse. */
function outlineOf(javaScript: string): Outline | undefined {
  let outline: Outline | undefined;
  try {
    for (const { offset, parsed } of parseInPieces(javaScript, parseBody)) {
      for (const statement of parsed.body) {
        if (statement.type === "EmptyStatement") continue;
        outline ??= { onlyDefines: true, functionNames: new Set(), lastOffset: 0 };
        outline.onlyDefines &&= definesFunction(statement);
        for (const name of functionNamesOf(statement)) outline.functionNames.add(name);
        if (statement.type === "FunctionDeclaration") continue;
        outline.last = statement;
        outline.lastOffset = offset;
      }
    }
  } catch {
    return undefined;
  }
  return outline;
}

/** Whether it calls one of the code's own functions, at once or by `then`. */
function startsWork(expression: Expression | Super, functionNames: Set<string>): boolean {
  if (expression.type !== "CallExpression") return false;
  const { callee } = expression;
  if (callee.type === "Identifier") return functionNames.has(callee.name);
  if (callee.type !== "MemberExpression") return isFunction(callee);
  const isThen = callee.property.type === "Identifier" && callee.property.name === "then";
  return isThen || isFunction(callee.object) || startsWork(callee.object, functionNames);
}

function functionNamesOf(statement: TopLevel): string[] {
  if (statement.type === "FunctionDeclaration") return [statement.id.name];
  if (statement.type !== "VariableDeclaration") return [];
  return statement.declarations.flatMap(({ id, init }) =>
    id.type === "Identifier" && isFunction(init) ? id.name : [],
  );
}

function definesFunction(statement: TopLevel): boolean {
  switch (statement.type) {
    case "FunctionDeclaration":
      return true;
    case "VariableDeclaration":
      return statement.declarations.every(({ init }) => isFunction(init));
    case "ExpressionStatement": {
      const { expression } = statement;
      const isExport =
        expression.type === "AssignmentExpression" &&
        expression.left.type === "MemberExpression" &&
        expression.left.object.type === "Identifier" &&
        expression.left.object.name === "module";
      return isFunction(isExport ? expression.right : expression);
    }
    default:
      return false;
  }
}

function isFunction(expression: Expression | Super | null | undefined): boolean {
  return expression?.type.endsWith("FunctionExpression") ?? false;
}
