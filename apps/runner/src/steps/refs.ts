import type { Locator, Page } from "playwright-core";
import { askSupervisor } from "./host.ts";
import { isInterruptedByNavigation } from "./playwright-errors.ts";
import type { Scope } from "./scope.ts";
import { StepError } from "./step-error.ts";

/** Playwright's refs repeat in each executor, tab and frame, and are unique only within a document. */
export interface ElementAddress {
  ariaRef: string;
  /** The document's `performance.timeOrigin`. */
  documentBorn: number;
}

/** Our refs from each tab's last snapshot. They go with the executor, as Playwright's own do. */
const lastSnapshots = new WeakMap<Page, Map<string, ElementAddress>>();

/** A ref for each element. One that the last snapshot showed unchanged keeps the ref it had. */
export async function issueRefs(scope: Scope, elements: ElementAddress[]): Promise<string[]> {
  const previous = lastSnapshots.get(scope.page) ?? [];
  const known = new Map(Array.from(previous, ([ref, address]) => [keyOf(address), ref]));
  const count = elements.filter((address) => !known.has(keyOf(address))).length;
  let next = await askSupervisor(scope.host, "reserveRefs", count);
  const issued = new Map(
    elements.map((address) => [known.get(keyOf(address)) ?? `e${next++}`, address]),
  );
  lastSnapshots.set(scope.page, issued);
  return [...issued.keys()];
}

/** Undefined if the element has left the page. Throws for a ref that is not from the last snapshot. */
export async function locateRef(scope: Scope, ref: string): Promise<Locator | undefined> {
  const address = lastSnapshots.get(scope.page)?.get(ref);
  if (!address) throw await whyUnknown(scope, ref);
  const born = await inDocumentOf(scope.page, address.ariaRef, () => performance.timeOrigin);
  return born === address.documentBorn
    ? scope.page.locator(`aria-ref=${address.ariaRef}`)
    : undefined;
}

/** Runs `read` in the document that holds an element, if the element is still there. */
export async function inDocumentOf<T>(
  page: Page,
  ariaRef: string,
  read: () => T,
): Promise<T | undefined> {
  try {
    const element = await page.$(`aria-ref=${ariaRef}`);
    return await element?.evaluate(read).finally(() => void element.dispose().catch(() => {}));
  } catch (error) {
    if (isInterruptedByNavigation(error)) return undefined;
    throw error;
  }
}

export function staleRef(ref: string): StepError {
  return new StepError("ref_stale", `The element that was ${ref} has left the page.`);
}

async function whyUnknown({ host }: Scope, ref: string): Promise<StepError> {
  const { first, next } = await askSupervisor(host, "issuedRefs");
  if (Number(ref.slice(1)) < next && next > 1) {
    return new StepError("ref_stale", `${ref} is not in the active tab's last snapshot.`);
  }
  return next === first
    ? new StepError("no_snapshot", `${ref} names nothing, as no snapshot has been taken.`)
    : new StepError("ref_unknown", `No snapshot has shown ${ref}.`);
}

function keyOf({ ariaRef, documentBorn }: ElementAddress): string {
  return `${documentBorn} ${ariaRef}`;
}
