import fc from "fast-check";
import { expect, test } from "vitest";
import { redact } from "./index.ts";

const SECRET = 'p@ss "wörd"  +1/\\n';

test.each([
  ["as it is", SECRET],
  ["in capitals", SECRET.toUpperCase()],
  ["with its spaces folded", SECRET.replace(/\s+/g, " ")],
  ["JSON-escaped", JSON.stringify(SECRET).slice(1, -1)],
  ["HTML-escaped", SECRET.replaceAll('"', "&quot;")],
  ["as a URL's component", encodeURIComponent(SECRET)],
  ["as a browser encodes a query", new URL(`http://a/?${SECRET}`).search.slice(1)],
  ["as a form sends it", new URLSearchParams({ "": SECRET }).toString().slice(1)],
  ["in a URL inside a URL", encodeURIComponent(encodeURIComponent(SECRET))],
])("a secret is hidden %s", (_, spelling) => {
  expect(redact(`a%20b=${spelling}&İ=${spelling}.`, [SECRET])).toBe(
    "a%20b=[redacted]&İ=[redacted].",
  );
});

test("secrets that overlap leave no part of either", () => {
  expect(redact("<abcdefgh>", ["abcde", "cdefgh"])).toBe("<[redacted]>");
});

test("a long secret is hidden after a field has grouped its digits", () => {
  expect(redact("Card: 4111 2222-3333 4444 is valid", ["4111222233334444"])).toBe(
    "Card: [redacted] is valid",
  );
});

test("a very short secret is hidden where it stands alone", () => {
  expect(redact("user42 in 4200 ms: e, the end", ["42", "e"])).toBe(
    "user[redacted] in 4200 ms: [redacted], the end",
  );
});

test("an empty or blank secret hides nothing", () => {
  expect(redact("a b", ["", "  "])).toBe("a b");
});

test("no spelling of any secret survives", () => {
  const secret = fc.string({ unit: "grapheme" }).map((middle) => `Q7${middle}7Q`);
  const spell = fc.constantFrom(
    (text) => text,
    encodeURIComponent,
    (text) => JSON.stringify(text).slice(1, -1),
    (text) => text.replace(/\s+/g, " "),
  );
  const ascii = fc.string().map((middle) => `Q7${middle}7Q`);
  const property = fc.property(fc.oneof(secret, ascii), spell, (value, spelled) => {
    expect(redact(`<${spelled(value)}>`, [value])).toBe("<[redacted]>");
  });
  fc.assert(property, { seed: 20_262, numRuns: 3000 });
});
