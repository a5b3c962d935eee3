import { compileFunction } from "node:vm";
import type { Expression, ModuleDeclaration, Statement } from "acorn";
import type { Browser, BrowserContext, Page } from "playwright-core";
import { parseBody, Source, syntaxError } from "./source.ts";

export type Importer = (specifier: string, attributes?: { type?: string }) => Promise<object>;
type Body = (
  page: Page,
  context: BrowserContext,
  browser: Browser,
  args: unknown,
) => () => Promise<unknown>;

/** Spares most code a second parse: it could not be one function alone. */
const MAY_BE_A_FUNCTION =
  /^\s*(\/[/*]|module\b|((const|let|var)\s+[\w$]+\s*=\s*)?(async\b|function\b|\(|[\w$]+\s*=>))/;

/** Compiles the body of an async function. Throws a `syntax_error` before any of it has run. */
export function compileBody(code: string, importer: Importer): Body {
  const source = new Source("code.ts", code);
  const body = source.compile((javaScript) =>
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
    ),
  );
  if (MAY_BE_A_FUNCTION.test(source.javaScript) && onlyDefinesFunctions(source.javaScript)) {
    throw syntaxError(
      "The code only defines a function and never calls it. Send the function's body instead.",
      "For example, send `return page.title()` in place of `async (page) => page.title()`.",
    );
  }
  return body as Body;
}

function onlyDefinesFunctions(javaScript: string): boolean {
  try {
    const statements = parseBody(javaScript).body.filter(({ type }) => type !== "EmptyStatement");
    return statements.length > 0 && statements.every(definesFunction);
  } catch {
    return false;
  }
}

function definesFunction(statement: Statement | ModuleDeclaration): boolean {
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

function isFunction(expression: Expression | null | undefined): boolean {
  return expression?.type.endsWith("FunctionExpression") ?? false;
}
