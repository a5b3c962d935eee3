import fc from "fast-check";
import { expect, test } from "vitest";
import { serialize } from "./serialize.ts";

const json = (value, maxBytes = 1e6) => serialize(value, maxBytes).toString();

test("JSON passes unchanged, at exactly its size and not a byte under", () => {
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: "binary" }), (value) => {
      const expected = JSON.stringify(value);
      const size = Buffer.byteLength(expected);
      expect(json(value, size)).toBe(expected);
      expect(() => json(value, size - 1)).toThrow("over the limit");
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  [undefined, "null"],
  [{ a: undefined, b: [undefined] }, '{"b":[null]}'],
  [JSON.parse('{"__proto__":1}'), '{"__proto__":1}'],
  [new URL("http://a.test/b"), '"http://a.test/b"'],
  [/a/g, '"/a/g"'],
  [new Headers({ a: "1" }), '[["a","1"]]'],
  [new Uint16Array([1, 2]), "[1,2]"],
  [new Uint8Array([0, 104, 105]).subarray(1), '{"type":"Buffer","base64":"aGk="}'],
  [{ toJSON: () => 1 }, "1"],
  [
    new (class Point {
      x = 1;
    })(),
    '{"x":1}',
  ],
])("%o has a form", (value, expected) => {
  expect(json(value)).toBe(expected);
});

test("an object may appear twice", () => {
  const shared = { a: 1 };
  expect(json([shared, shared])).toBe('[{"a":1},{"a":1}]');
});

test.each([
  [{ price: Number.NaN }, "result.price is NaN"],
  [[Symbol()], "result[0] is a symbol"],
  [new Date("never"), "result is an invalid Date"],
  [{ seen: new WeakSet() }, "result.seen is a WeakSet"],
  [new Map([["k", 1n]]), "result[0][1] is a BigInt"],
])("%o is refused", (value, words) => {
  expect(() => json(value)).toThrow(words);
});

test("what is small in memory and huge as JSON is refused without being built", () => {
  let doubled = [];
  for (let level = 0; level < 60; level++) doubled = [doubled, doubled];
  function* endless() {
    for (;;) yield 1;
  }
  for (const value of [doubled, new Array(2 ** 31), endless()])
    expect(() => json(value)).toThrow("over the limit");
});
