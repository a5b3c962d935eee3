// biome-ignore-all lint/suspicious/noTemplateCurlyInString: scripts spell their variables so
import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startSite } from "../fixtures/site.ts";
import { startStack } from "../fixtures/stack.ts";
import { STEP_PAGES } from "../fixtures/step-pages.ts";
import { openSession, refOf } from "../fixtures/step-session.ts";

const example = (name) => readFile(new URL(`../../examples/${name}`, import.meta.url), "utf8");

let stack;
let site;
let session;

beforeAll(async () => {
  site = await startSite({ ...STEP_PAGES, "/shop.html": await example("shop.html") });
  stack = await startStack();
  session = await openSession(stack);
});

afterAll(async () => {
  site?.close();
  await stack?.stop();
});

const onForm = (script, fields?) => session.replay(`open ${site.url}/form\n${script}`, fields);
const dataOf = (answer, action) =>
  answer.results.filter((result) => result.action === action).map(({ data }) => data);

async function throwaway(script, fields?) {
  return (await stack.api.post("/replay", { script, ...fields })).body;
}

describe("commands", () => {
  test("every command runs, under its own name", async () => {
    const script = `viewport 1000 700
      open ${site.url}/settling
      wait stable 300
      wait absent id=spinner
      wait id=done 2000
      wait text "All done"
      wait 10
      open ${site.url}/form
      hover id=pad
      press 950 20
      click label=Pad --double-tap
      click id=pad --button secondary
      get text id=log
      fill "label=\\"Full name\\"" ""
      type Bea Young
      is focused id=name
      get text id=name
      find label Search fill tea
      find value tea exists
      find "I agr" click
      is selected id=agree
      find id end wait
      find "your det" get text
      is text role=heading "Your details"
      is visible id=send
      is hidden id=ghost
      is exists id=ghost
      is absent id=none
      is editable id=name
      get attrs id=end
      scroll down 300
      snapshot -i
      screenshot form --fullscreen
      network dump 1
      back
      close`;
    const own = await openSession(stack);
    const answer = await own.replay(script);
    expect(answer.error).toBeUndefined();
    expect(answer.results.map(({ action }) => action)).toEqual(script.match(/(?<=^ *)\w+/gm));
    expect(dataOf(answer, "get")).toEqual([
      "over click1 click1 click2 menu",
      "Bea Young",
      { id: "end" },
    ]);
    expect(dataOf(answer, "find").at(-1)).toBe("Your details");
    expect(dataOf(answer, "scroll")).toEqual([{ x: 0, y: 300 }]);
    expect(dataOf(answer, "network")[0].requests).toHaveLength(1);
    expect(dataOf(answer, "back")).toMatchObject([{ title: "Settling" }]);
    expect(answer.files).toMatchObject([{ name: "form.png" }]);
    await expect.poll(() => own.status()).toBe("asleep");
  });

  test("selectors find the element that they describe", async () => {
    const expected = [
      ["id=NAME", { id: "name" }],
      ['label="full   NAME"', { id: "name" }],
      ["label=Search", { id: "search" }],
      ["role=button label=Send", { id: "send" }],
      ["role=button text=Pad", { id: "pad" }],
      ["label=Edit", { href: "/edit" }],
      ["text=end", { id: "end" }],
      ["value=ann editable", { id: "name" }],
      ["role=textbox enabled=false", { id: "locked" }],
      ["role=option selected", { value: "s" }],
      ["css=p hidden text=Ghost", { id: "ghost" }],
      ["xpath=//button[last()][@id='second']", { id: "second" }],
      [`text='a "b" >> c' || id=none || id=end || id=name`, { id: "end" }],
    ];
    const answer = await onForm(expected.map(([selector]) => `get attrs ${selector}`).join("\n"));
    expect(answer.error).toBeUndefined();
    expect(dataOf(answer, "get")).toMatchObject(expected.map(([, attributes]) => attributes));
  });

  test("a name is looked for on controls, then on cells, and role=image is an image", async () => {
    await session.execute(`await page.setContent(\`<img id="logo" alt="Logo"><p role="tab" id="tab">Tab</p>
      <table><tr><td id="price">Price<td>Buy<td><button id="buy">Buy</button></table>\`)`);
    const selectors = ["label=Buy", "label=Price", "label=Tab visible", "role=image"];
    const answer = await session.replay(selectors.map((each) => `get attrs ${each}`).join("\n"));
    expect(dataOf(answer, "get").map(({ id }) => id)).toEqual(["buy", "price", "tab", "logo"]);
  });

  test("a control is named by all its labels as they are now, and the page sees its own", async () => {
    await session.execute(`await page.setContent(\`<label id="first" for="a">Street</label><input id="a">
      <label for="a">and number</label><label>Town <input id="b"></label><p id="host"></p>\`);
      await page.evaluate(() => (host.attachShadow({ mode: "open" }).innerHTML =
        '<label for="a">Inner</label><select id="a" name="inner"></select>'))`);
    const found = async (...selectors) =>
      dataOf(await session.replay(selectors.map((each) => `get attrs ${each}`).join("\n")), "get");
    expect(await found('label="Street and number"', "label=Town", "label=Inner")).toEqual([
      { id: "a" },
      { id: "b" },
      { id: "a", name: "inner" },
    ]);
    const code = "first.htmlFor = 'b'; b.labels instanceof NodeList";
    expect(await session.data("evaluate", { code })).toBe(true);
    expect(await found('role=textbox label="Street Town"')).toEqual([{ id: "b" }]);
  });

  test("several matches are an error that lists them", async () => {
    const answer = await onForm("click label=Twin");
    expect(answer).toMatchObject({ error_code: "target_ambiguous", failed_step: { line: 2 } });
    expect(answer.error).toMatch(/2 elements: <button>Twin, <button id="second">Twin/);
  });

  test("hidden fields neither hide rivals for a value, nor stand in the way of its one match", async () => {
    const clickAmong = async (...hidden) => {
      const html = hidden.map((is) => `<input type=button value=Delete ${is ? "hidden" : ""}>`);
      await session.execute("await page.setContent(args)", { args: html.join("") });
      return (await session.replay("click value=Delete")).error_code;
    };
    expect(await clickAmong(true, false, false)).toBe("target_ambiguous");
    expect(await clickAmong(true, true, false)).toBeUndefined();
  });

  test("an element that is not the recorded one is left alone", async () => {
    const click = (recorded, target = "id=pad") =>
      onForm(`# agent-device:target-v1 ${JSON.stringify(recorded)}\nclick ${target}`);
    for (const other of [
      { role: "link" },
      { role: "button", label: "Pay" },
      { role: "button", id: "x" },
    ]) {
      expect(await click(other)).toMatchObject({
        error_code: "target_mismatch",
        failed_step: { line: 3, dispatched: "no" },
      });
      expect(await session.data("get", { what: "text", selector: "#log" })).not.toContain("click");
    }
    const recorded = { role: "button", id: "pad", label: "Pad" };
    expect((await click(recorded, "text=Pad")).error).toBeUndefined();
  });

  test("each throwaway replay numbers its refs from the start, and a label guards one", async () => {
    const start = `open ${site.url}/buttons#4\nsnapshot -i\n`;
    const wrong = await throwaway(`${start}click @e1 "Stop"`);
    expect(wrong.error_code).toBe("target_mismatch");
    const right = await throwaway(`${start}wait @e1\nclick @e1~s2 "Go"\nnetwork dump`);
    expect(right.error).toBeUndefined();
    const urls = dataOf(right, "network")[0].requests.map(({ url }) => url);
    expect(urls.filter((url) => url.includes("/buttons"))).toHaveLength(1);
  });

  test.each([
    ["sign-in.ad", []],
    ["order.ad", ["€48"]],
  ])("the example %s passes, also as Windows saves it", async (name, read) => {
    const variables = { SITE: site.url, PASSWORD: "teatime" };
    const script = await example(name);
    for (const text of [script, `\uFEFF${script.replaceAll("\n", "\r\n  ")}`]) {
      const answer = await throwaway(text, { variables });
      expect(answer).toMatchObject({ success: true });
      expect(dataOf(answer, "get")).toEqual(read);
    }
  });

  test.each(["swipe 1 2 3 4", "type ${UNSET}", "wait text “Hello”"])(
    "%s is refused before any step",
    async (line) => {
      expect(await session.replay(`open ${site.url}/unseen\n${line}`)).toMatchObject({
        code: "script_invalid",
        dispatched: "no",
        details: { line: 2 },
      });
      expect(site.count("/unseen")).toBe(0);
    },
  );

  test("the script's own timeout is the call's", async () => {
    const answer = await session.replay("context timeout=1000\nwait 30000");
    expect(answer).toMatchObject({ error_code: "timeout", failed_step: { line: 2 } });
  });
});

describe("divergence", () => {
  test("a failed step is done by hand, and the replay resumes and passes", async () => {
    const script = `open ${site.url}/form\n# The pad\nis text id=log Pressed\nget text id=log`;
    const failed = await session.replay(script, { path: "pad.ad" });
    const { source, snapshot, resume } = failed.divergence;
    expect(source).toEqual({ path: "pad.ad", line: 3 });
    expect(resume).toMatchObject({ from: 2, alternate_from: 3, generation: failed.generation });

    await session.data("click", { ref: refOf(snapshot, 'button "Pad"') });
    const loads = site.count("/form");
    const from = (step, text = script) =>
      session.replay(text, { from: step, plan_digest: resume.plan_digest });
    expect((await from(resume.from)).failed_step.step).toBe(2);
    expect(await from(resume.alternate_from)).toMatchObject({
      success: true,
      results: [{ step: 3, data: "over click1" }],
    });
    expect(await from(4)).toMatchObject({ success: true, results: [] });
    expect((await from(3, `${script}\nback`)).code).toBe("plan_digest_mismatch");
    expect(site.count("/form")).toBe(loads);
  });

  test("a secret is in no answer, history entry or log", async () => {
    const variables = { SECRET: 'Zq7  "ö/&+ Xw9' };
    const fill = "fill id=name ${SECRET}\n";
    const answers = [];
    for (const script of [
      `${fill}snapshot\nis text id=name other`,
      "fill css=h1 ${SECRET}",
      "is text css=h1 ${SECRET}",
      "wait text ${SECRET} 100",
      'click css="[${SECRET}"',
      `${fill}click id=send\nwait absent id=send\nnetwork dump\nsnapshot\nis exists text=\${SECRET}`,
      `open "${site.url}/loop?q=\${SECRET}#\${SECRET}"`,
      "type Zq7typed\nscroll ${SECRET}",
    ]) {
      answers.push(await onForm(script, { variables }));
    }
    expect(answers.filter(({ success }) => success)).toEqual([]);
    expect(answers[0].divergence.snapshot).toMatch(/textbox "Full name".*: \[redacted\]/);
    expect(site.requests.some(({ url }) => url.includes("Zq7"))).toBe(true);

    const later = [await session.data("network"), await session.history()];
    expect(JSON.stringify(later[0])).toContain("/sent?name=[redacted]");
    expect(JSON.stringify([answers, later]) + stack.log()).not.toMatch(/Zq7|Xw9/i);

    const read = await onForm(`${fill}get text id=name`, { variables });
    expect(dataOf(read, "get")).toEqual([variables.SECRET]);
    const without = await session.replay("is text id=name other");
    expect(without.divergence.snapshot).toMatch(/textbox "Full name".*: \[redacted\]/);
    expect(JSON.stringify(without)).not.toMatch(/Zq7|Xw9/i);
  });

  test("an earlier call's secret is hidden where a text is cut, and after data that is too large", async () => {
    const variables = { SECRET: "Jm5 is the first word of a long secret" };
    await onForm("fill id=name ${SECRET}", { variables });
    const add = `(text) => document.body.insertAdjacentHTML("beforeend",
      ("<i>" + "x".repeat(100) + " " + text + "</i>").repeat(2) + "<div hidden id=large>" + "y".repeat(2 ** 24))`;
    await session.execute(`await page.evaluate(${add}, args)`, { args: variables.SECRET });
    const answers = [
      await session.replay("click css=i"),
      await session.replay("get html id=large"),
    ];
    expect(answers).toMatchObject([
      { error_code: "target_ambiguous", error: expect.stringContaining("x [redacted]") },
      {
        error_code: "result_too_large",
        divergence: { snapshot: expect.stringContaining("[redacted]") },
      },
    ]);
    expect(JSON.stringify(answers)).not.toContain("Jm5");
  });

  test("a secret in a tab's URL is hidden in the live views, also after a sleep", async () => {
    const own = await openSession(stack);
    const script = `open ${site.url}/form\nfill id=name \${SECRET}\nclick id=send\nwait absent id=send`;
    const variables = { SECRET: "Kp4 ö&Vt2" };
    expect(await own.replay(script, { variables })).toMatchObject({ success: true });
    for (const generation of [1, 2, 3]) {
      const failed = await own.replay("is exists id=none");
      expect(failed.generation).toBe(generation);
      const views = [await own.executors(), (await own.data("network")).requests];
      for (const view of views) expect(JSON.stringify(view)).toContain("/sent?name=[redacted]");
      expect(JSON.stringify([failed, views])).not.toMatch(/Kp4|Vt2/i);
      expect(await own.data("evaluate", { code: "location.search" })).toContain("Kp4");
      await own.sleep();
    }
  });
});
