import type { ElementIdentity, ElementQuery } from "@onetake/contract";
import { Mistake } from "./mistake.ts";
import { beginsLikeSelector, parseSelector } from "./selectors.ts";
import type { Token } from "./tokens.ts";
import { isReference, type Variables } from "./variables.ts";

const REF = /^@(e\d+)(?:~s\d+)?$/;
const NUMBER = /^(?:\d+(?:\.\d+)?|\.\d+)$/;

export interface Target {
  ref?: string;
  query?: ElementQuery;
  recorded?: ElementIdentity;
}

interface Argument extends Token {
  value: string;
}

/**
 * A command's arguments, taken one by one. Flags and keywords are told by how the script spells
 * them, so that a variable's value cannot become one.
 */
export class Arguments {
  private readonly rest: Argument[];
  private readonly variables: Variables;
  private readonly usage: string;

  constructor(tokens: Token[], variables: Variables, usage: string) {
    this.rest = tokens.map((token) => ({ ...token, value: variables.expand(token.text) }));
    this.variables = variables;
    this.usage = usage;
  }

  get count(): number {
    return this.rest.length;
  }

  misused(): never {
    throw new Mistake(`Write it as: ${this.usage}`);
  }

  next(): string {
    return this.optional() ?? this.misused();
  }

  optional(): string | undefined {
    return this.rest.shift()?.value;
  }

  /** Takes the next argument if it is one of `words`. */
  keyword<const Word extends string>(...words: Word[]): Word | undefined {
    const word = words.find((candidate) => candidate === this.rest[0]?.text);
    if (word) this.rest.shift();
    return word;
  }

  /** Takes the next argument if it is a number. */
  number(): number | undefined {
    return NUMBER.test(this.rest[0]?.value ?? "") ? Number(this.next()) : undefined;
  }

  /** Takes the last argument if it is a number. */
  lastNumber(): number | undefined {
    return NUMBER.test(this.rest.at(-1)?.value ?? "") ? Number(this.rest.pop()?.value) : undefined;
  }

  flag(name: string): boolean {
    return this.takeFlag(name, 0) !== undefined;
  }

  option(name: string): string | undefined {
    const taken = this.takeFlag(name, 1);
    return taken && (taken[1]?.value ?? this.misused());
  }

  /** All that is left: one string, or bare words. */
  text(): string {
    const words = this.rest.splice(0);
    if (words.length === 0) this.misused();
    const isUnclear = ({ quoted, text }: Token): boolean =>
      quoted || text.startsWith("--") || (text.includes("=") && beginsLikeSelector(text));
    if (words.length > 1 && words.some(isUnclear)) {
      throw new Mistake(`Put the whole text in one pair of quotes. Write it as: ${this.usage}`);
    }
    return words.map(({ value }) => value).join(" ");
  }

  /** The next `count` arguments as a ref, perhaps with its label, or as one selector. */
  target(count = this.count): Target {
    const parts = this.rest.splice(0, count);
    const [first = this.misused(), label] = parts;
    if (first.value.startsWith("@")) {
      const ref = REF.exec(first.value)?.[1];
      if (!ref || parts.length > 2) throw new Mistake('A ref is written @e12, or @e12 "label".');
      return { ref, recorded: label && { label: label.value } };
    }
    const source = parts.map(({ text }) => text).join(" ");
    const alternatives = isReference(source)
      ? parseSelector(first.value, (text) => text)
      : parseSelector(source, (text) => this.variables.expand(text));
    return { query: { source, alternatives } };
  }

  /** A target that leaves at least one argument for what follows it. */
  leadingTarget(): Target {
    const end = this.rest.findIndex(
      ({ text, quoted }, index) =>
        index > 0 && (quoted || index === this.count - 1 || !beginsLikeSelector(text)),
    );
    return end === -1 ? this.misused() : this.target(end);
  }

  /** How the next argument is written, without taking it. */
  get written(): string {
    return this.rest[0]?.text ?? this.misused();
  }

  private takeFlag(name: string, values: number): Argument[] | undefined {
    const index = this.rest.findIndex(({ text, quoted }) => !quoted && text === name);
    return index === -1 ? undefined : this.rest.splice(index, 1 + values);
  }
}
