import type { ElementIdentity, ElementQuery, QueryTerm } from "@onetake/contract";
import type { Locator, Page } from "playwright-core";
import { readAll } from "../playwright/utility-world.ts";
import { byRole, namedRolesOn } from "./roles.ts";

type TextTerm = Extract<QueryTerm, { text: string }>;

/** As CSS selectors. */
export const STATES = {
  editable: ":read-write",
  selected: ':is(:checked, [aria-selected="true"], [aria-checked="true"])',
  focused: ":focus",
  enabled: ':not(:disabled, [aria-disabled="true"], [aria-disabled="true"] *)',
};

export interface Matches {
  locator: Locator;
  count: number;
}

/** The distinct elements that the first alternative with any match has, as the page is now. */
export async function matchQuery(page: Page, query: ElementQuery): Promise<Matches | undefined> {
  for (const terms of query.alternatives) {
    const matches = await matchTerms(page, terms);
    if (matches) return distinct(matches, terms);
  }
  return undefined;
}

/** Narrows `locator` to elements with that role, id and name. A snapshot calls no role `generic`. */
export async function withIdentity(
  locator: Locator,
  { role, id, label }: ElementIdentity,
): Promise<Locator> {
  const page = locator.page();
  const name = label ? patternOf({ text: label }) : undefined;
  const narrowed = id ? locator.and(page.locator(`[id=${cssString(id)}]`)) : locator;
  if (role && !["generic", "text", "statictext"].includes(role.toLowerCase())) {
    return narrowed.and(byRole(page, role, { name }));
  }
  if (!name) return narrowed;
  const byRoles = (await namedRolesOn(page)).flat().map((each) => byRole(page, each, { name }));
  return narrowed.and(anyOf([page.getByLabel(name), page.getByText(name), ...byRoles]));
}

async function matchTerms(page: Page, terms: QueryTerm[]): Promise<Matches | undefined> {
  if (textOf(terms, "role") !== undefined || textOf(terms, "label") === undefined) {
    return matchAs(page, terms, textOf(terms, "role"));
  }
  // Only the scans that found something are kept, since the action repeats them.
  const labelled = await matchAs(page, terms, undefined);
  const found: Matches[] = [];
  for (const roles of await namedRolesOn(page)) {
    const tried = await Promise.all(roles.map((role) => matchAs(page, terms, role)));
    found.push(...tried.filter((matches) => matches !== undefined));
    if (found.length > 0) break;
  }
  if (labelled) found.push(labelled);
  return found.length > 1 ? counted(anyOf(found.map(({ locator }) => locator))) : found[0];
}

async function counted(locator: Locator | undefined): Promise<Matches | undefined> {
  const count = await locator?.count();
  return locator && count ? { locator, count } : undefined;
}

/** A hidden twin is no rival, and neither is a cell that takes its name from the link inside it. */
async function distinct(matches: Matches, terms: QueryTerm[]): Promise<Matches> {
  const narrowings = [(all: Locator) => all.filter({ visible: true })];
  if (terms.some(({ key }) => key === "text" || key === "label")) {
    narrowings.push((all) => all.filter({ hasNot: all }));
  }
  let best = matches;
  for (const narrow of narrowings) {
    if (best.count === 1) break;
    const locator = narrow(best.locator);
    const count = await locator.count();
    if (count > 0) best = { locator, count };
  }
  return best;
}

/** A `label` is the accessible name of an element with that role, or else the text of its label. */
async function matchAs(
  page: Page,
  terms: QueryTerm[],
  role: string | undefined,
): Promise<Matches | undefined> {
  const has = (...keys: string[]): boolean => terms.some(({ key }) => keys.includes(key));
  const includeHidden = terms.some((term) => wantsVisible(term) === false);

  /** Undefined for a term that is better tested on what the others find. */
  const locate = (term: QueryTerm): Locator | undefined => {
    if (!("text" in term)) {
      if (term.key === "visible" || term.key === "hidden") return undefined;
      return page.locator(term.holds ? STATES[term.key] : `:not(${STATES[term.key]})`);
    }
    switch (term.key) {
      case "css":
      case "xpath":
        return page.locator(`${term.key}=${term.text}`);
      case "id":
        return page.locator(`[id${term.partial ? "*" : ""}=${cssString(term.text.trim())} i]`);
      case "role":
        return has("label") && term.text === role
          ? undefined
          : byRole(page, term.text, { includeHidden });
      case "label": {
        const name = patternOf(term);
        return role === undefined
          ? page.getByLabel(name)
          : byRole(page, role, { name, includeHidden });
      }
      case "text":
        // Alone, it means the innermost element with that text. Else other terms say which is meant.
        return has("id", "role", "label", "css", "xpath")
          ? undefined
          : page.getByText(patternOf(term));
      case "value":
        return page.locator("input, textarea, select, output, button, option");
    }
  };

  const located = terms.map(locate);
  const [first = page.locator("*"), ...others] = located.filter((each) => each !== undefined);
  let candidates = others.reduce((all, next) => all.and(next), first);
  for (const term of terms.filter((_, index) => !located[index])) {
    if (term.key === "text") candidates = candidates.filter({ hasText: patternOf(term) });
    else if (term.key !== "role") candidates = candidates.filter({ visible: wantsVisible(term) });
  }
  const values = terms.filter((term): term is TextTerm => term.key === "value");
  return counted(
    values.length === 0 ? candidates : await withValues(candidates, values.map(patternOf)),
  );
}

/** No selector sees what a field holds now, so the fields are read and picked by position. */
async function withValues(fields: Locator, patterns: RegExp[]): Promise<Locator | undefined> {
  const read = await readAll(fields, ({ elements, injected }) =>
    (elements as HTMLInputElement[]).map((field, index) => ({
      index,
      value: String(field.value),
      isVisible: injected.utils.isElementVisible(field),
    })),
  );
  const matching = read.filter(({ value }) => patterns.every((pattern) => pattern.test(value)));
  // Two are enough to show that a selector is ambiguous, but hidden ones are no rivals of visible ones.
  const picked = [true, false].flatMap((visible) =>
    matching.filter(({ isVisible }) => isVisible === visible).slice(0, 2),
  );
  return picked.length > 0 ? anyOf(picked.map(({ index }) => fields.nth(index))) : undefined;
}

function textOf(terms: QueryTerm[], key: TextTerm["key"]): string | undefined {
  return terms.find((term): term is TextTerm => term.key === key)?.text;
}

function anyOf(locators: Locator[]): Locator {
  return locators.reduce((all, next) => all.or(next));
}

function wantsVisible(term: QueryTerm): boolean | undefined {
  if (term.key === "visible") return term.holds;
  return term.key === "hidden" ? !term.holds : undefined;
}

/** Ignores case and runs of white space. All else is escaped, as a selector's syntax also needs. */
function patternOf({ text, partial }: { text: string; partial?: boolean }): RegExp {
  const words = text
    .trim()
    .replace(/[^\w\s]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .replace(/\s+/g, "\\s+");
  return new RegExp(partial ? words : `^\\s*${words}\\s*$`, "i");
}

function cssString(text: string): string {
  return `"${text.replace(/[^\w-]/gu, (char) => `\\${char.codePointAt(0)?.toString(16)} `)}"`;
}
