import fc from "fast-check";
import { transform } from "sucrase";
import { expect, test } from "vitest";
import { parseInPieces } from "./pieces.ts";

const strip = (code) =>
  transform(code, { transforms: ["typescript"], disableESTransforms: true }).code;

/** Each has a line that looks like the start of a statement, and most are not. */
const STATEMENTS = [
  "let a: number = 1",
  "if (a) b as C;\nelse d!;",
  "try {}\ncatch (error: unknown) {}\nfinally {}",
  "do a<B>();\nwhile (c);",
  "a\ninstanceof (b as C)",
  "a\nin b!",
  "const text = `\nlet a: number;\n`",
  "/*\nlet a: number;\n*/",
  "interface A {\nb: number;\nc: string;\n}",
  "type A =\nB |\nC",
  "enum A {\nB,\nC = B + 1 }",
  "class A\nextends B<C>\nimplements D {\ne: F;\nconstructor(readonly g: H) { super() } }",
  "function f(a: 1): void\nfunction f(a) {\nreturn a as B\n}",
  "const a = b ?\nc! :\nd",
];

test("code that is stripped in pieces comes out as it does whole", () => {
  const padding = ` // ${"-".repeat(9000)}\n`;
  // A comment between two types goes with them only if they are in one piece.
  const bare = (javaScript) => javaScript.replace(/ *(\/\/ -+)?\r?\n/g, "\n");
  fc.assert(
    fc.property(
      fc.array(fc.constantFrom(...STATEMENTS), { minLength: 1, maxLength: 5 }),
      fc.infiniteStream(fc.constantFrom("\n", "\r\n", padding)),
      (statements, lineEnds) => {
        const code = statements.join("\n").replaceAll("\n", () => lineEnds.next().value);
        const pieces = Array.from(parseInPieces(code, strip), ({ parsed }) => parsed);
        expect(bare(pieces.join(""))).toBe(bare(strip(code)));
      },
    ),
    { seed: 1, numRuns: 200 },
  );
});

test("many statements are parsed once, a few at a time", () => {
  const code = "sum += Math.abs(-1 as number)\n".repeat(10_000);
  const lengths = [];
  Array.from(parseInPieces(code, (text) => lengths.push(strip(text) && text.length)));
  expect(lengths.reduce((sum, length) => sum + length)).toBe(code.length);
  expect(Math.max(...lengths)).toBeLessThan(10_000);
});

test("after a wrong cut, pieces are small again", () => {
  const code = `{\n${"sum += 1;\n".repeat(1000)}}\n${"sum += 1;\n".repeat(30_000)}`;
  const lengths = Array.from(parseInPieces(code, strip), ({ text }) => text.length);
  expect(Math.max(...lengths.slice(1))).toBeLessThan(10_000);
  expect(lengths[0]).toBeLessThan(40_000);
});

test("wrong cuts in one long statement add less than a fifth to its cost", () => {
  const code = `function main() {\n${"sum += 1;\n".repeat(20_000)}}`;
  let parsedChars = 0;
  const pieces = parseInPieces(code, (text) => {
    parsedChars += text.length;
    return strip(text);
  });
  expect([...pieces]).toHaveLength(1);
  expect(parsedChars).toBeLessThan(1.2 * code.length);
});
