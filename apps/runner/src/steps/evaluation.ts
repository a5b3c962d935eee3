import { Script } from "node:vm";
import { parse } from "acorn";
import type { Page } from "playwright-core";
import { StepError } from "./step-error.ts";

const MAX_PATH_CHARS = 500;

interface Copy {
  value?: unknown;
  /** The first member that is no data. */
  refused?: { path: string; what: string };
}

/** The value of a step's code, whole or not at all. */
export async function evaluateInPage(page: Page, code: string): Promise<unknown> {
  const result = `(0, eval)(${JSON.stringify(asScript(code))})`;
  const { value, refused } = await page.evaluate<Copy>(
    `(async (result) => (${copyAsData})(await result))(${result})`,
  );
  if (!refused) return value ?? null;
  throw new StepError(
    "result_not_serializable",
    `The result cannot be sent as JSON: ${refused.path.slice(0, MAX_PATH_CHARS)} is ${refused.what}.`,
    { hint: "The code has run. Return data that you read from it, or end with `; null`." },
  );
}

/** Runs in the page. Playwright would hand over most of the page's objects as `{}`. */
function copyAsData(result: unknown): Copy {
  const copies = new Map<unknown, object>();
  let refused: Copy["refused"];
  const copyOf = (value: unknown, path: string): unknown => {
    const refuse = (what: string): void => {
      refused ??= { path, what };
    };
    if (typeof value === "function" || typeof value === "symbol")
      return refuse(`a ${typeof value}`);
    if (typeof value !== "object" || value === null || refused) return value;
    if (copies.has(value)) return copies.get(value);
    // By name, since an object from a frame is no instance of this window's classes.
    const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
    if (/^(Date|RegExp|Error|DOMException|ArrayBuffer)$/.test(kind)) return value;
    if (ArrayBuffer.isView(value) && kind !== "DataView") return value;
    if (kind === "Window") return refuse("a window");
    if (kind !== "Object" && "ownerDocument" in value) return refuse("a DOM node");
    const { toJSON } = value as { toJSON?: unknown };
    if (kind !== "Array" && typeof toJSON === "function") return copyOf(toJSON.call(value), path);

    const isList = Symbol.iterator in value;
    const members = Object.entries(isList ? [...(value as Iterable<unknown>)] : value);
    if (!isList && members.length === 0 && !/^(Object|DOMStringMap|Storage)$/.test(kind)) {
      return refuse(`a ${kind}, with no data to show`);
    }
    const copy = isList ? [] : Object.create(null);
    copies.set(value, copy);
    for (const [key, member] of members) {
      copy[key] = copyOf(member, isList ? `${path}[${key}]` : `${path}.${key}`);
    }
    return copy;
  };
  const value = copyOf(result, "result");
  return refused ? { refused } : { value };
}

/** An expression, statements whose last has the value, or a function's body: the first that parses. */
function asScript(code: string): string {
  const readings = [
    () =>
      `(async (value) => typeof (value = await value()) === "function" ? value() : value)(async () => (${code.trimEnd().replace(/;$/, "")}\n))`,
    () => `{${code}\n}`,
    () => `(async () => {${returningItsLast(code)}\n})()`,
  ];
  let mistake: unknown;
  for (const read of readings) {
    try {
      const script = read();
      new Script(script);
      return script;
    } catch (error) {
      mistake = error;
    }
  }
  throw new StepError("syntax_error", String(mistake));
}

function returningItsLast(body: string): string {
  const last = parse(body, {
    ecmaVersion: "latest",
    allowAwaitOutsideFunction: true,
    allowReturnOutsideFunction: true,
  }).body.findLast(({ type }) => type !== "EmptyStatement");
  if (last?.type !== "ExpressionStatement") return body;
  return `${body.slice(0, last.start)};return ${body.slice(last.start)}`;
}
