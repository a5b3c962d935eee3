import type { Locator, Page } from "playwright-core";
import { serverSide, view } from "./access.ts";

// Playwright's selectors run in a JavaScript world of its own, which the page cannot see and which
// its public API does not open.

interface World {
  rawEvaluateJSON(expression: string): Promise<unknown>;
}

interface ServerFrame {
  existingContext(world: "utility"): World | null;
  selectors: {
    callOnSelector<T, Arg>(
      target: { selector: string; callWithoutMatches: true },
      read: (found: Found, arg: Arg) => T,
      arg?: Arg,
    ): Promise<{ result: T } | null>;
  };
}

export interface Found {
  elements: Element[];
  injected: {
    utils: {
      getAriaRole(element: Element): string | null;
      isElementVisible(element: Element): boolean;
    };
  };
}

const indexed = new WeakSet<World>();

/** As `evaluateAll`, which would search in the page's world, where labels have no index. */
export async function readAll<T, Arg>(
  locator: Locator,
  read: (found: Found, arg: Arg) => T[],
  arg?: Arg,
): Promise<T[]> {
  const { _selector: selector } = view<{ _selector: string }>(locator);
  const { selectors } = serverSide<ServerFrame>(locator.page().mainFrame());
  const reply = await selectors.callOnSelector({ selector, callWithoutMatches: true }, read, arg);
  return reply?.result ?? [];
}

/**
 * A control's name needs its `labels`, for which Chromium walks the whole document, once for each
 * control. Commands keep their order, so a search that follows need not wait for this.
 */
export function indexLabels(page: Page): void {
  for (const frame of page.frames()) {
    const world = serverSide<ServerFrame>(frame).existingContext("utility");
    if (!world || indexed.has(world)) continue;
    indexed.add(world);
    world.rawEvaluateJSON(`(${serveLabelsFromIndex})()`).catch(() => {});
  }
}

/** Runs in the page. An index lasts for one run of script, in which the page cannot change. */
function serveLabelsFromIndex(): void {
  const byRoot = new Map<ParentNode, Map<Element | null, Element[]>>();
  const indexOf = (root: ParentNode): Map<Element | null, Element[]> => {
    if (byRoot.size === 0) queueMicrotask(() => byRoot.clear());
    const index = new Map<Element | null, Element[]>();
    for (const label of root.querySelectorAll("label")) {
      if (!index.get(label.control)?.push(label)) index.set(label.control, [label]);
    }
    byRoot.set(root, index);
    return index;
  };
  for (const { prototype } of [
    HTMLButtonElement,
    HTMLInputElement,
    HTMLMeterElement,
    HTMLOutputElement,
    HTMLProgressElement,
    HTMLSelectElement,
    HTMLTextAreaElement,
  ]) {
    const native = Object.getOwnPropertyDescriptor(prototype, "labels")?.get;
    Object.defineProperty(prototype, "labels", {
      get(this: Element) {
        const root = this.getRootNode() as ParentNode & { referenceTarget?: string };
        // Such a shadow tree takes labels from outside itself.
        if (root.referenceTarget) return native?.call(this);
        return (byRoot.get(root) ?? indexOf(root)).get(this) ?? [];
      },
    });
  }
}
