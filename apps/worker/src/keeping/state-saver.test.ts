import { MAX_PARTS, partCost } from "@onetake/contract";
import type { Placement, Store } from "@onetake/store";
import { expect, test } from "vitest";
import { StateSaver } from "./state-saver.ts";

/** Taking changes needs no Redis: only `flush` does. */
function saverOf(maxBytes: number, stored = new Map<string, Buffer>()): StateSaver {
  return new StateSaver({} as Store, {} as Placement, stored, maxBytes);
}

const part = (name: string, length: number): Map<string, Buffer> =>
  new Map([[name, Buffer.alloc(length)]]);

test("a report that is over a limit is refused whole", () => {
  const saver = saverOf(partCost("a", 1000));
  saver.take(part("a", 1000));
  expect(() => saver.take(part("b", 0))).toThrow("too many bytes");
  expect([saver.isPending("a"), saver.isPending("b")]).toEqual([true, false]);

  const many = Array.from({ length: MAX_PARTS + 1 }, (_, n) => [...part(`${n}`, 0)]).flat();
  expect(() => saverOf(Infinity).take(new Map(many))).toThrow("too many parts");
});

test("a state that was stored under a higher limit may change, but not grow", () => {
  const saver = saverOf(100, part("a", 1000));
  saver.take(new Map([["a", null], ...part("b", 1000)]));
  expect(saver.isPending("b")).toBe(true);
  expect(() => saver.take(part("b", 1001))).toThrow("too many bytes");
});
