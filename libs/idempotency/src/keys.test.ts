import { expect, test } from "vitest";
import { fingerprint, parseIdempotencyKey } from "./keys.ts";

test.each([
  ["abc", "abc"],
  ['"abc"', "abc"],
  ['"a\\"b"', 'a"b'],
  ['"unclosed', '"unclosed'],
  ["x".repeat(255), "x".repeat(255)],
  [`"${"x".repeat(255)}"`, "x".repeat(255)],
  ["x".repeat(256), undefined],
  ["", undefined],
  ['""', undefined],
  ["clé", undefined],
  ["a\tb", undefined],
])("the header %j spells the key %j", (header, key) => {
  expect(parseIdempotencyKey(header)).toBe(key);
});

test("a fingerprint ignores the order of fields, and nothing else", () => {
  const original = fingerprint({ code: "x", args: { a: 1, b: [1, 2] } });
  expect(fingerprint({ args: { b: [1, 2], a: 1 }, code: "x" })).toBe(original);
  expect(fingerprint({ code: "x", args: { a: 1, b: [2, 1] } })).not.toBe(original);
  expect(fingerprint({ code: "\ud83d" })).not.toBe(fingerprint({ code: "\ud83e" }));
});
