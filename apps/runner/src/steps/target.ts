import type { ElementIdentity, PlannedStep } from "@onetake/contract";
import type { Locator } from "playwright-core";
import { type Found, indexLabels, readAll } from "../playwright/utility-world.ts";
import { redactorForFailures } from "./host.ts";
import { type Matches, matchQuery, withIdentity } from "./queries.ts";
import { locateRef, staleRef } from "./refs.ts";
import type { Scope } from "./scope.ts";
import { StepError } from "./step-error.ts";

const MAX_LISTED = 10;
const MAX_SHOWN_CHARS = 120;

/** The element that a step names by a selector, a ref or a script's query. No lookup is kept. */
export class Target {
  private readonly scope: Scope;
  private readonly planned: PlannedStep;
  private readonly selector: string | undefined;
  private readonly ref: string | undefined;

  constructor(scope: Scope, planned: PlannedStep) {
    const { step } = planned;
    this.scope = scope;
    this.planned = planned;
    this.selector = "selector" in step ? step.selector : undefined;
    this.ref = "ref" in step ? step.ref?.replace("@", "") : undefined;
  }

  /** As the caller wrote it. Undefined where the step has no target. */
  get name(): string | undefined {
    return this.planned.query?.source ?? this.selector ?? this.ref;
  }

  /** The one element to act on. Playwright does the waiting for a selector, in the action itself. */
  async element(): Promise<Locator> {
    indexLabels(this.scope.page);
    if (this.selector !== undefined) return this.scope.page.locator(this.selector);
    return this.only(await this.scope.until("no element matched", () => this.present()));
  }

  /** What matches now, where it is an error for a ref's element to be gone. */
  async present(): Promise<Matches | undefined> {
    const matches = await this.matches();
    if (!matches && this.ref) throw staleRef(this.ref);
    return matches;
  }

  async matches(): Promise<Matches | undefined> {
    const { scope, planned, selector = "", ref } = this;
    indexLabels(scope.page);
    if (planned.query) return matchQuery(scope.page, planned.query);
    if (ref) {
      const locator = await locateRef(scope, ref);
      return locator && { locator, count: 1 };
    }
    const locator = scope.page.locator(selector);
    const count = await locator.count();
    return count > 0 ? { locator, count } : undefined;
  }

  /** The single match, provided that it is the element that was recorded. */
  async only(matches: Matches): Promise<Locator> {
    if (matches.count > 1) throw await this.ambiguity(matches);
    await this.checkIdentity(matches);
    return matches.locator;
  }

  async checkIdentity({ locator }: Matches): Promise<void> {
    const { recorded, query } = this.planned;
    if (!recorded) return;
    // Text is found in the innermost element, which may lie inside the one that was recorded.
    const byText = query?.alternatives.flat().some(({ key }) => key === "text");
    const candidates = byText ? locator.locator("xpath=ancestor-or-self::*") : locator;
    const identical = await this.scope.read(withIdentity(candidates, recorded));
    if (await this.scope.read(identical.count())) return;
    throw new StepError(
      "target_mismatch",
      `${this.name} is now ${await this.describe(locator, 1)}, but was recorded as ${inWords(recorded)}.`,
    );
  }

  async ambiguity(matches: Matches): Promise<StepError> {
    const listed = await this.describe(matches.locator, matches.count);
    return new StepError(
      "target_ambiguous",
      `${this.name} matches ${matches.count} elements: ${listed}`,
    );
  }

  /** Whether this is a ref whose element went while an action waited for it. */
  async staleness(): Promise<StepError | undefined> {
    return this.ref && !(await this.matches()) ? staleRef(this.ref) : undefined;
  }

  private async describe(locator: Locator, count: number): Promise<string> {
    const descriptions = await this.scope.read(
      readAll(locator, describeFirst, Math.min(count, MAX_LISTED)),
    );
    // Redacted before it is cut, which could leave the start of a secret.
    const redact = await redactorForFailures(this.scope.host);
    const shown = descriptions.map((text) => redact(text).slice(0, MAX_SHOWN_CHARS));
    return [...shown, ...(count > MAX_LISTED ? ["…"] : [])].join(", ");
  }
}

/** Runs in the page. */
function describeFirst({ elements }: Found, count: number): string[] {
  return elements.slice(0, count).map((element) => {
    const attributes = ["id", "role", "name", "type", "aria-label"]
      .filter((name) => element.hasAttribute(name))
      .map((name) => ` ${name}="${element.getAttribute(name)}"`);
    const text = element.textContent?.replace(/\s+/g, " ").trim() ?? "";
    return `<${element.localName}${attributes.join("")}>${text}`;
  });
}

function inWords(identity: ElementIdentity): string {
  return Object.entries(identity)
    .filter(([, value]) => value)
    .map(([key, value]) => `${key}=${JSON.stringify(value)}`)
    .join(" ");
}
