import { evaluateInPage } from "../evaluation.ts";
import { askSupervisor } from "../host.ts";
import type { Actions } from "../scope.ts";
import { takeSnapshot } from "../snapshot.ts";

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

  evaluate: ({ code }, scope) => scope.read(evaluateInPage(scope.page, code)),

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
