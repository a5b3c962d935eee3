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
  ["const [x, lo, hi] = [5, 1, 9]; return [x < lo, x > (hi - 1)].join()", "false,false"],
  ["for (let i = 0; i<1; i++); return Math.max(1 < 2, Math.PI < Math.E, Math.E > (1))", 1],
  ["(async () => { await 0; return 9 })();", 9],
  ["main().catch(console.error)\nasync function main(): Promise<number> { return 10 }", 10],
  ["declare namespace N { const a: 1 }\nreturn 'namespace N {' as string", "namespace N {"],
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
  ["1;\n namespace N { export const a = 1 }\nreturn N.a", "line 2, column 2"],
  ["return “curly”", "line 1, column 8"],
])("%j is a syntax error at %s", async (code, position) => {
  const { failure } = await thrownBy(code);
  expect(failure).toMatchObject({ error_code: "syntax_error", dispatched: "no" });
  expect(failure.error).toContain(position);
});

test.each([
  ["(async () => { await 0; throw new Error() })()", 31],
  ["void (async (a?: 1) => { await 0; throw new Error() })()", 41],
])("%j is waited for, and fails at its own column", async (code, column) => {
  expect((await thrownBy(code)).stack).toContain(`code.ts:1:${column}`);
});

test("a static import is told how to load a module", async () => {
  expect((await thrownBy(`import fs from "node:fs"`)).failure.hint).toContain("await import(");
});

test("long code keeps its positions, its enums and its last call", async () => {
  const long = `enum Step { One = 1 }\nlet sum = 0\n${"sum += Step.One as number\n".repeat(2000)}`;
  expect(await run(`const main = async () => sum\n${long}main()`)).toBe(2000);
  expect((await thrownBy(`${long}const a: Error = new Error(); throw a`)).stack).toContain(
    "code.ts:2003:18",
  );
  expect((await thrownBy(`${long}let b: 1 = );\n${long}`)).failure.error).toContain(
    "line 2003, column 12",
  );
});
