import type { Locator, Page } from "playwright-core";
import { type Found, readAll } from "../playwright/utility-world.ts";

type Role = Parameters<Page["getByRole"]>[0];

/** The roles that can have a name without a label: controls and the like, then what holds them. */
const TIERS = [
  `button link heading img textbox searchbox spinbutton combobox checkbox radio switch option tab
  menuitem menuitemcheckbox menuitemradio treeitem tooltip`,
  "cell gridcell columnheader rowheader table group figure",
  "row",
].map((tier) => tier.split(/\s+/));

/** Playwright finds names only by role, and scans the whole page for each. These are worth a scan. */
export async function namedRolesOn(page: Page): Promise<string[][]> {
  const present = new Set(await readAll(page.locator("*"), rolesOf));
  return TIERS.map((tier) => tier.filter((role) => present.has(role)));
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
function rolesOf({ elements, injected }: Found): (string | null)[] {
  return [...new Set(elements.map(injected.utils.getAriaRole))];
}
