import { expect, test } from "vitest";
import { compileBody } from "./compile.ts";
import { describeThrown } from "./thrown.ts";

const run = async (code, args) => compileBody(code)(undefined, undefined, undefined, args)();
const thrownBy = (code) => run(code).then(() => expect.unreachable(), describeThrown);

test.each([
  ["return 1 // a comment to the end", 1],
  ["\ufeffconst a = 2\r\nreturn a\r\n", 2],
  ["const same = <T,>(it: T): T => it; return same<number>(3)", 3],
  ["const number = 0, same = (it) => it; return same<number>(4)", 4],
  ["const enum A { B = 5 } return A.B satisfies number as number", 5],
  ["class P { constructor(readonly x: number) {} } return new P(6).x", 6],
  ["async function main() { return 7 } return main()", 7],
  ["(() => { args.n = 8 })(); return args.n", 8],
])("%j runs", async (code, result) => {
  expect(await run(code, {})).toBe(result);
});

test.each([
  "page => page.title()",
  "// Mine\nasync ({ page }: Given): Promise<string> => { return page.title() };",
  "async function run(page) {}",
  "(async function () {})",
  "const run = async () => 1",
  "module.exports = async () => 1",
])("%j is told to send the body", async (code) => {
  expect((await thrownBy(code)).failure).toMatchObject({
    error_code: "syntax_error",
    error: expect.stringContaining("body"),
  });
});

test.each([
  ["let a = 1;\nlet b = );", "line 2, column 9"],
  ["const a: string = ''; let a", "line 1, column 27"],
  ["if (args) {", "line 1, column 12"],
  ["1 }\nif (args) {", "line 1, column 3"],
  ["return “curly”", "line 1, column 8"],
])("%j is a syntax error at %s", async (code, position) => {
  const { failure } = await thrownBy(code);
  expect(failure).toMatchObject({ error_code: "syntax_error", dispatched: "no" });
  expect(failure.error).toContain(position);
});

test("a static import is told how to load a module", async () => {
  expect((await thrownBy(`import fs from "node:fs"`)).failure.hint).toContain("await import(");
});
