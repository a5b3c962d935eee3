// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the cells hold templates
import { expect, test } from "vitest";
import { CellBuffer } from "./cell-buffer.ts";

function cellsOf(text) {
  const cell = new CellBuffer();
  return text.split("\n").flatMap((line) => {
    cell.add(line);
    return cell.isFinished ? cell.take().trimEnd() : [];
  });
}

test.each([
  "const add = (a: number) => {\n  return [a,\n1];\n}",
  "f(')', // )\n/\\)/)",
  "`a (\n{ b\n`",
  "`a $\n{`",
  "`a ${f(\n`b ${\n1}\n)`\n)} c\n`",
  "/* (\n/ `\n*/ 1",
  "f(1 /* )\n) */\n/ 2,\n3)",
  "f(a\n/ 2,\n3)",
  "'never closed (",
  ")",
])("%j is one cell", (code) => {
  expect(cellsOf(`${code}\nnext`)).toEqual([code, "next"]);
});

test("a cell may have a great many lines", () => {
  expect(cellsOf(`[\n${"{ id: 1 },\n".repeat(30_000)}]`)).toHaveLength(1);
});
