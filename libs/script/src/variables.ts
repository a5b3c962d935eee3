import { Refusal } from "@onetake/contract";
import { Mistake } from "./mistake.ts";

/** The source of a pattern for `${NAME}` and `${NAME:-fallback}`. */
const REFERENCE = String.raw`\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}`;
const ONLY_A_REFERENCE = new RegExp(`^${REFERENCE}$`);
const EXPANDED = new RegExp(String.raw`\\\$\{|${REFERENCE}|\$\{`, "g");

export function isReference(text: string): boolean {
  return ONLY_A_REFERENCE.test(text);
}

/** The variables of one plan, and the room that their values may still take up in it. */
export class Variables {
  /** Every value but the built-in ones, and each fallback that stood in for one. */
  readonly secrets: Set<string>;
  private readonly values: Map<string, string>;
  private spareBytes: number;

  constructor(given: Map<string, string>, builtIn: Record<string, string>, spareBytes: number) {
    this.secrets = new Set(given.values());
    this.values = new Map([...given, ...Object.entries(builtIn)]);
    this.spareBytes = spareBytes;
  }

  /** One pass: a value is never searched for further variables. */
  expand(text: string): string {
    let expanded = "";
    let from = 0;
    for (const { 0: found, 1: name, 2: fallback, index } of text.matchAll(EXPANDED)) {
      const value = found.startsWith("\\") ? "${" : this.valueOf(name, fallback);
      this.spend(Buffer.byteLength(value) - Buffer.byteLength(found));
      expanded += text.slice(from, index) + value;
      from = index + found.length;
    }
    return expanded + text.slice(from);
  }

  private valueOf(name: string | undefined, fallback: string | undefined): string {
    if (name === undefined) {
      throw new Mistake(
        `A variable is written \${NAME} or \${NAME:-fallback}, in quotes if it has spaces. Write \\\${ for the characters themselves.`,
      );
    }
    const value = this.values.get(name);
    if (value !== undefined) return value;
    if (fallback === undefined) throw new Mistake(`The variable ${name.slice(0, 64)} is not set.`);
    this.secrets.add(fallback);
    return fallback;
  }

  private spend(bytes: number): void {
    this.spareBytes -= bytes;
    if (this.spareBytes < 0) {
      throw new Refusal("too_large", {
        message: "The script is too large once its variables are filled in.",
      });
    }
  }
}
