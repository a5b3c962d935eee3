import type { Browser, BrowserContext, Page } from "playwright-core";

/** What a function is given where it runs. */
export interface Scope<Args = unknown> {
  page: Page;
  context: BrowserContext;
  browser: Browser;
  args: Args;
}

/**
 * The body of an async function, or a function. A function is sent as its text, so it cannot use
 * variables from around it: pass them as `args`.
 */
export type Code<Result = unknown, Args = unknown> =
  string | ((scope: Scope<Args>) => Result | Promise<Result>);

export function codeText<Args>(code: Code<unknown, Args>): string {
  if (typeof code === "string") return code;
  // tsx and esbuild wrap each inner function in a call of `__name`, which they declare elsewhere.
  return `const __name = (f) => f; return (${code})({ page, context, browser, args });`;
}
