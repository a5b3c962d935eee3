// biome-ignore-all lint/suspicious/noTemplateCurlyInString: scripts spell their variables so
import { MAX_STEPS, Refusal } from "@onetake/contract";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { planScript } from "./index.ts";

const SEEDED = { seed: 20_261, numRuns: 2000 };
const MiB = 1024 * 1024;

const plan = (text, variables = {}, more = {}) =>
  planScript(text, { variables, maxBytes: 8 * MiB, ...more });
const only = (text, variables?) => plan(text, variables).steps[0];

function refusal(text, variables?, more?) {
  try {
    plan(text, variables, more);
  } catch (error) {
    if (error instanceof Refusal) return error.body;
    throw error;
  }
  throw new Error("The script was accepted");
}

const id = (text) => ({ alternatives: [[{ key: "id", text }]] });

describe("commands", () => {
  test.each([
    ["open https://example.com/a", { action: "goto", url: "https://example.com/a" }],
    ["back", { action: "back" }],
    ["close", { action: "close" }],
    ["viewport 800 600", { action: "viewport", width: 800, height: 600 }],
    ["click 10 20.5", { action: "click", x: 10, y: 20.5 }],
    ["click @e12~s4", { action: "click", ref: "e12" }],
    ["press id=a --count 3", { action: "click", count: 3 }, id("a")],
    ["click --double-tap id=a --button secondary", { count: 2, button: "right" }, id("a")],
    ["hover id=a", { action: "hover" }, id("a")],
    ['fill id=a ""', { action: "fill", text: "" }, id("a")],
    ["fill @e1 two words", { action: "fill", ref: "e1", text: "two words" }],
    ['type "tab\\there \\"q\\""', { action: "type", text: 'tab\there "q"' }],
    ["type 'it\\'s C:\\dir'", { text: "it's C:\\dir" }],
    ['type a"b"c', { text: 'a"b"c' }],
    ['type "--count"', { text: "--count" }],
    ["get attrs id=a", { action: "get", what: "attrs" }, id("a")],
    ["is absent id=a", { action: "is", predicate: "absent" }, id("a")],
    ['is text id=a "id=b"', { predicate: "text", text: "id=b" }, id("a")],
    ["is text id=a Hello there", { predicate: "text", text: "Hello there" }, id("a")],
    ["find label Email fill me", { action: "fill", text: "me" }],
    ["find Save", { action: "click" }],
    ["find text Save exists", { action: "is", predicate: "exists" }],
    ["find id total get text", { action: "get", what: "text" }],
    ["find Save wait 50", { action: "wait", timeout_ms: 50 }],
    ["wait 250", { action: "wait", ms: 250 }],
    ["wait text 404", { text: "404", timeout_ms: 10_000 }],
    ['wait text "Welcome back" 5000', { text: "Welcome back", timeout_ms: 5000 }],
    ["wait id=a 70", { state: "visible", timeout_ms: 70 }, id("a")],
    ["wait @e3 70", { ref: "e3", timeout_ms: 70 }],
    ["wait absent id=a", { state: "absent" }, id("a")],
    ["wait stable", { stable_ms: 500, timeout_ms: 10_000 }],
    ["wait stable 100 900", { stable_ms: 100, timeout_ms: 900 }],
    ["scroll down 0.5", { action: "scroll", direction: "down", amount: 0.5 }],
    ["snapshot -i", { action: "snapshot", interactive: true }],
    ["screenshot ./out/a.png --fullscreen", { name: "a.png", full_page: true }],
    ["network dump 5", { action: "network", limit: 5 }],
    ["record start", { action: "record_start" }],
    ["record stop", { action: "record_stop" }],
    ["audio probe status", { action: "audio_status" }],
  ])("%s", (line, step, query?) => {
    const planned = only(line);
    expect(planned).toMatchObject({ name: line.split(" ")[0], line: 1, step });
    if (query) expect(planned.query).toMatchObject(query);
    expect(planned.step.selector).toBeUndefined();
  });

  test("a selector has terms and alternatives, however it is quoted", () => {
    const alternatives = [
      [
        { key: "role", text: "button" },
        { key: "label", text: "Say 'hi' || go" },
      ],
      [
        { key: "id", text: "go" },
        { key: "visible", holds: true },
        { key: "enabled", holds: false },
      ],
    ];
    const selector = `role=button label="Say 'hi' || go" || id=go visible enabled=false`;
    expect(only(`click ${selector}`).query.alternatives).toEqual(alternatives);
    expect(only(`click ${JSON.stringify(selector)}`).query.alternatives).toEqual(alternatives);
    expect(only('click "${S}"', { S: selector }).query.alternatives).toEqual(alternatives);
  });

  test("a target-v1 comment and a ref's label say what was recorded", () => {
    const script = '# agent-device:target-v1 {"role":"button","label":"Go","x":1}\nclick id=a';
    expect(only(script)).toMatchObject({ line: 2, recorded: { role: "button", label: "Go" } });
    expect(only('click @e2 "Go"').recorded).toEqual({ label: "Go" });
  });
});

describe("mistakes", () => {
  test.each([
    ["", 1, /no commands/],
    ["back\n\nswipe 1 2 3 4", 3, /swipe is not a command/],
    ["back\nconstructor", 2, /not a command/],
    ["back now", 1, /Write it as: back/],
    ["open example.com", 1, /whole URL/],
    ["click", 1, /Write it as: click/],
    ["click id=a # the button", 1, /comment needs a line/],
    ["click id=a ||", 1, /each side/],
    ["click id=a --count 0", 1, /count/],
    ["fill role=textbox label=Name Ann", 1, /one pair of quotes/],
    ["is shiny id=a", 1, /predicate/],
    ['type "open', 1, /never closed/],
    ['type "C:\\dir"', 1, /valid JSON/],
    ["back\nwait text “Welcome”", 2, /“ is a curly quote/],
    ["click label=‘Go’", 1, /‘ is a curly quote/],
    ['type "Hello”', 1, /” is a curly quote/],
    ["env A=“b”\nback", 1, /curly quote/],
    ["back\ntype ${MISSING}", 2, /MISSING is not set/],
    ["type ${toString}", 1, /not set/],
    ["type ${A", 1, /A variable is written/],
    ["screenshot ${A:-a}.png", 1, /file's name/],
    ["screenshot ${A:-out/a}.png", 1, /file's name/],
    ["back\nenv A=1", 2, /above the first command/],
    ["env A=1\nenv A=2\nback", 2, /set twice/],
    ["env AD_X=1\nback", 1, /reserved/],
    ["env a=1\nback", 1, /KEY=VALUE/],
    ["context timeout=1\ncontext timeout=2\nback", 2, /set twice/],
    ["context timeout=30s\nback", 1, /whole number/],
    ['# agent-device:target-v1 {"role":"link"}\n\nback', 1, /very next line/],
    ['back\n# agent-device:target-v1 {"role":"link"}', 2, /very next line/],
    ["# agent-device:target-v1 null\nback", 1, /holds JSON/],
    [Buffer.from("\uFEFFback", "utf16le").toString(), 1, /UTF-16/],
  ])("%j", (script, line, message) => {
    expect(refusal(script)).toMatchObject({
      code: "script_invalid",
      message: expect.stringMatching(message),
      details: { line },
    });
  });

  test("the step after the last one allowed is refused", () => {
    expect(plan("back\n".repeat(MAX_STEPS)).steps).toHaveLength(MAX_STEPS);
    expect(refusal("back\n".repeat(MAX_STEPS + 1)).details).toEqual({ line: MAX_STEPS + 1 });
  });

  test("variables cannot grow a script past its limit", () => {
    const script = `type ${"${A}".repeat(100_000)}`;
    expect(refusal(script, { A: "x".repeat(MiB) }).code).toBe("too_large");
  });

  test.each(["open ${S}", "is ${S} id=a", "click ${S}", "click @${S}", "scroll ${S}", "wait ${S}"])(
    "%s does not show the value",
    (script) => expect(refusal(script, { S: "hunter2" }).message).not.toContain("hunter2"),
  );
});

describe("header and variables", () => {
  test("the context gives a timeout and retries, and other keys are ignored", () => {
    const script =
      'context platform=web device="a timeout=1" timeout=30000\ncontext retries=2\nback';
    expect(plan(script)).toMatchObject({ timeoutMs: 30_000, retries: 2 });
  });

  test("given values win over env, and a fallback stands in only for an unset one", () => {
    const script = 'env A=one\nenv B=" two"\ntype "${A}|${B}|${C:-th ree}|${D:-four}|\\${A}"';
    const { steps, secrets } = plan(script, { A: "${B}", D: "" });
    expect(steps[0].step.text).toBe("${B}| two|th ree||${A}");
    expect(secrets).toEqual(expect.arrayContaining(["${B}", " two", "th ree", steps[0].step.text]));
  });

  test("built-in variables are no secrets", () => {
    const names = { sessionName: "shop", path: "buy.ad" };
    const { steps, secrets } = plan("screenshot ${AD_SESSION}-${AD_FILENAME}", {}, names);
    expect(steps[0].step.name).toBe("shop-buy.ad");
    expect(secrets).toEqual([]);
  });

  test("the digest follows the steps as written, and nothing else", () => {
    const digest = (text, variables = { A: "1" }) => plan(text, variables).planDigest;
    const original = digest("env B=1\nfill id=a ${A}");
    expect(digest("# note\nenv B=2\n\n  fill  id=a ${A}", { A: "2" })).toBe(original);
    expect(digest("fill id=b ${A}")).not.toBe(original);
    expect(digest("fill id=a ${A}\nback")).not.toBe(original);
  });

  test("a script saved on Windows, indented and spaced out, plans like a clean one", () => {
    const lines = ["context timeout=5000", "env A=b c", "open https://a.example", "type ${A}"];
    const clean = plan(lines.join("\n"));
    const untidy = plan(`\uFEFF${lines.map((line) => `\t ${line} \r\n\u00a0\r\n`).join("")}`);
    expect(untidy).toEqual({
      ...clean,
      steps: clean.steps.map((step) => ({ ...step, line: 2 * step.line - 1 })),
    });
  });
});

describe("properties", () => {
  const fragment = fc.constantFrom(
    ...`open click fill type get is find wait scroll screenshot record audio probe env context text
      absent stable start id= label= visible || @e1 --count 5 https://a.example \${A} \${B:- } \\ " ' “
      # A=1 timeout=`.split(/\s+/),
    ...[" ", " ", " ", " ", "\n", "\r\n", "\nclick ", "# agent-device:target-v1 ", '{"role":"a"}'],
  );
  const anyText = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.string({ unit: fragment, maxLength: 12 }),
    fc.array(fragment, { maxLength: 4 }).map((parts) => parts.join(" ")),
  );

  test("any text gives steps, or a refusal with one of its lines", () => {
    const outcomes = new Set();
    const property = fc.property(anyText, (text) => {
      let lines: number[];
      try {
        lines = plan(text, { A: "a" }).steps.map(({ line }) => line);
        outcomes.add("steps");
      } catch (error) {
        expect(error.body?.code).toBe("script_invalid");
        lines = [error.body.details.line];
        outcomes.add("refusal");
      }
      expect(Math.min(...lines)).toBeGreaterThanOrEqual(1);
      expect(Math.max(...lines)).toBeLessThanOrEqual(text.split(/\r\n?|\n/).length);
    });
    fc.assert(property, { ...SEEDED, numRuns: 10_000 });
    expect(outcomes.size).toBe(2);
  });

  // A megabyte is a million steps for a linear parser. A quadratic one would take hours over it.
  test("a megabyte of any repeated text is planned or refused", () => {
    const lead = fc.constantFrom(
      "",
      "type ",
      'type "',
      "click ",
      "click id=",
      "env A=",
      "context ",
    );
    const unit = fc.string({ unit: fragment, minLength: 1, maxLength: 3 });
    const property = fc.property(lead, unit, (start, repeated) => {
      try {
        expect(plan(start + repeated.repeat(MiB / repeated.length), { A: "a" }).steps).not.toEqual(
          [],
        );
      } catch (error) {
        expect(error).toBeInstanceOf(Refusal);
      }
    });
    const examples = ["${B:-", "${B", "id='", " ", "\\", "1", "a"].flatMap((text) =>
      ["type ", "click id=", "context ", "wait "].map((start) => [start, text]),
    );
    fc.assert(property, { ...SEEDED, numRuns: 60, examples });
  });

  test("a variable's value never adds an argument, a flag or a term", () => {
    const property = fc.property(anyText, (V) => {
      const script =
        'fill "id=${V} visible" ${V}\nclick label=${V}\nis text id=a ${V}\ntype "<${V}>"';
      const [fill, click, is, type] = plan(script, { V }).steps;
      expect(fill.query.alternatives).toEqual([
        [
          { key: "id", text: V },
          { key: "visible", holds: true },
        ],
      ]);
      expect(fill.step.text).toBe(V);
      expect(click.query.alternatives).toEqual([[{ key: "label", text: V }]]);
      expect(click.step.count).toBe(1);
      expect(is).toMatchObject({ query: id("a"), step: { text: V } });
      expect(type.step.text).toBe(`<${V}>`);
    });
    fc.assert(property, SEEDED);
  });
});
