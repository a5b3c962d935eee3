import type { ElementIdentity, ElementQuery, QueryTerm } from "@onetake/contract";
import type { Locator, Page } from "playwright-core";

type Role = Parameters<Page["getByRole"]>[0];
type TextTerm = Extract<QueryTerm, { text: string }>;

/** Playwright finds accessible names only by role. These roles can have one without a label. */
const SELF_NAMED_ROLES =
  `button link heading img textbox searchbox spinbutton combobox checkbox radio switch option tab
  menuitem menuitemcheckbox menuitemradio treeitem cell gridcell columnheader rowheader row table
  group figure tooltip`.split(/\s+/);

const STATES = {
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
    const locator = await locatorOf(page, terms);
    const count = await locator?.count();
    if (locator && count) return distinct({ locator, count }, terms);
  }
  return undefined;
}

/** Narrows `locator` to elements with that role, id and name. A snapshot calls no role `generic`. */
export function withIdentity(locator: Locator, { role, id, label }: ElementIdentity): Locator {
  const page = locator.page();
  const name = label ? patternOf({ text: label }) : undefined;
  const narrowed = id ? locator.and(page.locator(`[id=${cssString(id)}]`)) : locator;
  if (role && !["generic", "text", "statictext"].includes(role.toLowerCase())) {
    return narrowed.and(byRole(page, role, { name }));
  }
  return name ? narrowed.and(byName(page, name, false).or(page.getByText(name))) : narrowed;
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

async function locatorOf(page: Page, terms: QueryTerm[]): Promise<Locator | undefined> {
  const has = (...keys: string[]): boolean => terms.some(({ key }) => keys.includes(key));
  const includeHidden = terms.some((term) => wantsVisible(term) === false);

  const locate = (term: QueryTerm): Locator => {
    if (!("text" in term)) {
      if (term.key === "visible" || term.key === "hidden") {
        return page.locator("*").filter({ visible: wantsVisible(term) });
      }
      return page.locator(term.holds ? STATES[term.key] : `:not(${STATES[term.key]})`);
    }
    switch (term.key) {
      case "css":
      case "xpath":
        return page.locator(`${term.key}=${term.text}`);
      case "id":
        return page.locator(`[id${term.partial ? "*" : ""}=${cssString(term.text.trim())} i]`);
      case "role":
        return byRole(page, term.text, { includeHidden });
      case "label": {
        const name = patternOf(term);
        const role = terms.find((other): other is TextTerm => other.key === "role");
        return role
          ? byRole(page, role.text, { name, includeHidden })
          : byName(page, name, includeHidden);
      }
      case "text":
        // Alone, it means the innermost element with that text. Else other terms say which is meant.
        return has("id", "role", "label", "css", "xpath")
          ? page.locator("*").filter({ hasText: patternOf(term) })
          : page.getByText(patternOf(term));
      case "value":
        return page.locator("input, textarea, select, output, button, option");
    }
  };

  const candidates = terms.map(locate).reduce((all, next) => all.and(next));
  const values = terms.filter((term): term is TextTerm => term.key === "value");
  return values.length === 0 ? candidates : withValues(candidates, values.map(patternOf));
}

/** No selector sees what a field holds now, so the fields are read and picked by position. */
async function withValues(fields: Locator, patterns: RegExp[]): Promise<Locator | undefined> {
  const values = await fields.evaluateAll((all: HTMLInputElement[]) =>
    all.map(({ value }) => String(value)),
  );
  const picked = values.flatMap((value, index) =>
    patterns.every((pattern) => pattern.test(value)) ? [fields.nth(index)] : [],
  );
  // Two are enough to show that a selector is ambiguous.
  return picked[1] ? picked[0]?.or(picked[1]) : picked[0];
}

function wantsVisible(term: QueryTerm): boolean | undefined {
  if (term.key === "visible") return term.holds;
  return term.key === "hidden" ? !term.holds : undefined;
}

function byRole(page: Page, role: string, options: Parameters<Page["getByRole"]>[1]): Locator {
  // Playwright puts a role into its selector as it is.
  return page.getByRole((/^[a-z-]+$/i.test(role) ? role : "unknown") as Role, options);
}

function byName(page: Page, name: RegExp, includeHidden: boolean): Locator {
  return SELF_NAMED_ROLES.reduce(
    (all, role) => all.or(byRole(page, role, { name, includeHidden })),
    page.getByLabel(name),
  );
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
