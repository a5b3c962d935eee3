import type { Locator, Page } from "playwright-core";

type Role = Parameters<Page["getByRole"]>[0];
type TagsByRole = Partial<Record<Role, string>>;

// The roles that can have a name without a label, each with the tags that may have it unsaid.

const LEAVES: TagsByRole = {
  button: "button input",
  link: "a area",
  heading: "h1 h2 h3 h4 h5 h6",
  img: "img svg",
  textbox: "input textarea",
  searchbox: "input",
  spinbutton: "input",
  combobox: "input select",
  checkbox: "input",
  radio: "input",
  switch: "input",
  option: "option",
  tab: "",
  menuitem: "",
  menuitemcheckbox: "",
  menuitemradio: "",
  treeitem: "",
  tooltip: "",
};

const CONTAINERS: TagsByRole = {
  cell: "td th",
  gridcell: "td th",
  columnheader: "th",
  rowheader: "th",
  row: "tr",
  table: "table",
  group: "fieldset details optgroup address hgroup",
  figure: "figure",
};

/**
 * Playwright finds accessible names only by role, and scans the whole page for each. So these are
 * the roles worth a scan on this page: first controls and the like, then what holds them.
 */
export async function namedRolesOn(page: Page): Promise<string[][]> {
  const present = new Set(await page.locator("*").evaluateAll(tagsAndRolesOf));
  return [LEAVES, CONTAINERS].map((tier) =>
    Object.entries(tier)
      .filter(([role, tags]) => [role, ...tags.split(" ")].some((word) => present.has(word)))
      .map(([role]) => role),
  );
}

export function byRole(
  page: Page,
  role: string,
  options: Parameters<Page["getByRole"]>[1],
): Locator {
  // Playwright puts a role into its selector as it is, and knows ARIA's `image` by its older name.
  const known = /^[a-z-]+$/i.test(role) ? role.replace(/^image$/i, "img") : "unknown";
  return page.getByRole(known as Role, options);
}

/** Runs in the page. */
function tagsAndRolesOf(elements: Element[]): string[] {
  const words = new Set<string>();
  for (const element of elements) {
    words.add(element.localName);
    for (const role of element.getAttribute("role")?.match(/\S+/g) ?? []) words.add(role);
  }
  return [...words];
}
