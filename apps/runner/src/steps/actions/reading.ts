import { Script } from "node:vm";
import { askSupervisor } from "../host.ts";
import type { Actions } from "../scope.ts";
import { takeSnapshot } from "../snapshot.ts";
import { StepError } from "../step-error.ts";

/** Only `get` and `evaluate` give what they read as it is, secrets included. */
export const reading: Actions<"snapshot" | "get" | "evaluate" | "network"> = {
  async snapshot({ interactive }, scope) {
    const snapshot = await takeSnapshot(scope, interactive);
    const title = await scope.read(scope.page.title());
    return { url: scope.redact(scope.page.url()), title: scope.redact(title), snapshot };
  },

  async get({ what }, scope, target) {
    const element = await target.element();
    const read = <T>(inPage: (element: Element) => T): Promise<T> =>
      scope.read(element.evaluate(inPage, undefined, scope.inTime));
    switch (what) {
      case "text":
        return (await element.innerText(scope.inTime).catch(unlessHtml)) || read(otherText);
      case "value":
        return element.inputValue(scope.inTime);
      case "html":
        return element.innerHTML(scope.inTime);
      case "attrs":
        return Object.fromEntries(await read(attributesOf));
    }
  },

  async evaluate({ code }, scope) {
    const value = `(0, eval)(${JSON.stringify(asScript(code))})`;
    const listed = `(async (value) => (${withCollectionsAsLists})(await value))(${value})`;
    return (await scope.read(scope.page.evaluate(listed))) ?? null;
  },

  network: async ({ limit }, { host }) => ({
    requests: await askSupervisor(host, "latestRequests", limit),
  }),
};

function unlessHtml(error: Error): undefined {
  if (!error.message.includes("not an HTMLElement")) throw error;
}

/** Of a field, or of an SVG element: neither has an `innerText`. */
function otherText(element: Element): string {
  if (!(element instanceof HTMLElement)) return element.textContent;
  return element.matches("textarea, input:not([type=checkbox], [type=radio])")
    ? (element as HTMLInputElement).value
    : "";
}

function attributesOf(element: Element): [string, string][] {
  return Array.from(element.attributes, ({ name, value }) => [name, value]);
}

/** Runs in the page. Playwright would hand over a Map or a Set as `{}`. */
function withCollectionsAsLists(result: unknown): unknown {
  const copies = new Map<unknown, object>();
  const copyOf = (value: unknown): unknown => {
    const isList = Array.isArray(value) || value instanceof Map || value instanceof Set;
    if (!isList && (value as object | null)?.constructor !== Object) return value;
    if (copies.has(value)) return copies.get(value);
    const copy = isList ? [] : Object.create(null);
    copies.set(value, copy);
    for (const [key, member] of Object.entries(isList ? [...value] : (value as object))) {
      copy[key] = copyOf(member);
    }
    return copy;
  };
  return copyOf(result);
}

/** An expression, statements whose last has the value, or a function's body: the first that parses. */
function asScript(code: string): string {
  const readings = [
    `(async (value) => typeof (value = await value()) === "function" ? value() : value)(async () => (${code.trimEnd().replace(/;$/, "")}\n))`,
    `{${code}\n}`,
    `(async () => {${code}\n})()`,
  ];
  let mistake: unknown;
  for (const script of readings) {
    try {
      new Script(script);
      return script;
    } catch (error) {
      mistake = error;
    }
  }
  throw new StepError("syntax_error", String(mistake));
}
