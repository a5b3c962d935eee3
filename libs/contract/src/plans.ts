import type { Step } from "./steps.ts";

/** A step as a sandbox gets it, with the name and line under which it is reported. */
export interface PlannedStep {
  name: string;
  line?: number;
  /** Unless there is a `query`, this is also a valid request to `/actions`. */
  step: Step;
  /** A script's selector, which stands in for the step's `selector`. */
  query?: ElementQuery;
  /** What the target was when the script was recorded. The step fails if it differs. */
  recorded?: ElementIdentity;
}

export interface ElementIdentity {
  role?: string;
  id?: string;
  label?: string;
}

export interface ElementQuery {
  /** As the script spells it, with its variables unexpanded. */
  source: string;
  /** Tried in order. All the terms of one must hold. */
  alternatives: QueryTerm[][];
}

export const TEXT_KEYS = ["id", "role", "text", "label", "value", "css", "xpath"] as const;
export const STATE_KEYS = [
  "visible",
  "hidden",
  "editable",
  "selected",
  "focused",
  "enabled",
] as const;

export type QueryTerm =
  | { key: (typeof TEXT_KEYS)[number]; text: string; partial?: boolean }
  | { key: (typeof STATE_KEYS)[number]; holds: boolean };

/** The texts that a plan types into a page, which are as secret as its variables. */
export function typedTexts(steps: readonly PlannedStep[]): string[] {
  return steps.flatMap(({ step }) =>
    step.action === "fill" || step.action === "type" ? [step.text] : [],
  );
}
