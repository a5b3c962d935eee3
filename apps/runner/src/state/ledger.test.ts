import { MAX_PARTS, partCost, type TablePath } from "@onetake/contract";
import type { Changes } from "@onetake/wire";
import { expect, test } from "vitest";
import { entriesOf } from "./doubts.ts";
import { Ledger } from "./ledger.ts";

const ORIGIN = "https://bücher.example";

function flushed(maxBytes: number, tables: [TablePath, unknown[]][]): Changes {
  const sent: Changes[] = [];
  const ledger = new Ledger(maxBytes, (changes) => sent.push(changes));
  for (const [path, entries] of tables) ledger.table(path).replace(entriesOf(entries));
  ledger.flush();
  return sent[0] as Changes;
}

test("a state is sent if it fits by the worker's measure, and not with a byte less", () => {
  const items = Array.from({ length: 200 }, (_, n) => [`${n}`, 'é"'.repeat(n * 20)]);
  const tables: [TablePath, unknown[]][] = [[["local", ORIGIN], items]];
  const { parts } = flushed(Infinity, tables);
  const cost = parts.reduce((sum, { name, size }) => sum + partCost(name, size), 0);
  expect(flushed(cost, tables)).toMatchObject({ parts, unsaved: [] });
  expect(flushed(cost - 1, tables)).toMatchObject({ parts: [], unsaved: [expect.any(String)] });
});

test("a database of too many parts is held back whole, and costs no cookie", () => {
  const stores = Array.from({ length: MAX_PARTS }, (_, n): [TablePath, unknown[]] => [
    ["records", ORIGIN, "wide", `${n}`],
    [{ key: 1, value: n }],
  ]);
  expect(flushed(Infinity, [...stores, [["cookies"], [{ name: "login" }]]])).toMatchObject({
    parts: [{ name: expect.stringContaining("cookies") }],
    unsaved: [expect.stringMatching(/"wide".*20000 parts/)],
  });
});
