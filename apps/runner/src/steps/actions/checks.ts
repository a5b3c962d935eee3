// biome-ignore-all lint/performance/useDomNodeTextContent: a check is about the text that is shown
import type { StepOf } from "@onetake/contract";
import { Deadline, sleep } from "@onetake/deadline";
import { REDACTED } from "@onetake/script";
import type { Frame, Locator } from "playwright-core";
import { STATES } from "../queries.ts";
import type { Actions, Scope } from "../scope.ts";
import { StepError } from "../step-error.ts";
import type { Target } from "../target.ts";

/** A frame that is still loading answers nothing, and must not hide a text in another. */
const FRAME_PATIENCE_MS = 500;

type Presence = StepOf<"wait">["state"];

export const checks: Actions<"is" | "wait"> = {
  async is(step, scope, target) {
    const complaint = await scope.read(whyFalse(step, scope, target));
    if (complaint) throw new StepError("assertion_failed", `${target.name} ${complaint}.`);
    return true;
  },

  async wait({ ms, text, stable_ms, state }, scope, target) {
    const wanted = isWanted(state);
    if (ms !== undefined) {
      await sleep(Math.min(ms, Math.ceil(scope.deadline.remainingMs) + 1));
      scope.checkTime();
    } else if (stable_ms !== undefined) {
      await scope.until("the page kept changing", () =>
        scope.page.evaluate(staysUnchanged, stable_ms),
      );
    } else if (text !== undefined) {
      const obstacle = `the page ${wanted ? "did not show" : "still showed"} ${JSON.stringify(text)}`;
      await scope.until(obstacle, async () => (await showsText(scope, text)) === wanted);
    } else {
      const obstacle = wanted ? `no element matched that ${IS[state]}` : "it was still there";
      await scope.until(obstacle, () => hasPresence(target, state));
    }
  },
};

const IS = { visible: "is visible", exists: "is in the page" };

function isWanted(presence: Presence): presence is keyof typeof IS {
  return presence === "visible" || presence === "exists";
}

/** Any number of elements may match: it is enough that one is there, and needed that all are gone. */
async function hasPresence(target: Target, presence: Presence): Promise<boolean> {
  const wanted = isWanted(presence);
  const matches = await (wanted ? target.present() : target.matches());
  if (!matches) return !wanted;
  const there =
    presence === "exists" ||
    presence === "absent" ||
    (await matches.locator.filter({ visible: true }).count()) > 0;
  if (there && wanted) await target.checkIdentity(matches);
  return there === wanted;
}

async function whyFalse(
  { predicate, text = "" }: StepOf<"is">,
  scope: Scope,
  target: Target,
): Promise<string | false> {
  if (predicate === "absent" || predicate === "hidden") {
    return !(await hasPresence(target, predicate)) && `is not ${predicate}`;
  }
  const matches = await target.present();
  if (!matches) return "matches no element";
  if (predicate === "exists") {
    await target.checkIdentity(matches);
    return false;
  }
  const element = await target.only(matches);
  if (predicate !== "text")
    return !(await HOLDS[predicate](element, scope)) && `is not ${predicate}`;

  const { texts, isPassword } = await element.evaluate(textsOf, undefined, scope.inTime);
  if (texts.map(folded).includes(folded(text))) return false;
  const [found, expected] = [texts[0] ?? "", text].map((shown) =>
    JSON.stringify(isPassword ? REDACTED : folded(shown)),
  );
  return `has the text ${found}, not ${expected}`;
}

const HOLDS = {
  visible: (element) => element.isVisible(),
  enabled: (element, { inTime }) => element.isEnabled(inTime),
  editable: (element) => matchesCss(element, STATES.editable),
  focused: (element) => matchesCss(element, STATES.focused),
  checked: (element) => matchesCss(element, ':checked, [aria-checked="true"]'),
  selected: (element) => matchesCss(element, STATES.selected),
} satisfies Record<string, (element: Locator, scope: Scope) => Promise<boolean>>;

function matchesCss(element: Locator, css: string): Promise<boolean> {
  return element.evaluate((found, selector) => found.matches(selector), css);
}

function folded(text: string): string {
  return text.trim().replace(/\s+/g, " ");
}

async function showsText({ page }: Scope, text: string): Promise<boolean> {
  const shows = (frame: Frame): Promise<boolean> =>
    frame.evaluate(hasVisibleText, folded(text).toLowerCase());
  if (await shows(page.mainFrame())) return true;
  const patience = new Deadline(FRAME_PATIENCE_MS, "A frame");
  const inner = page.frames().filter((frame) => frame.parentFrame() && frame.url());
  const shown = inner.map((frame) => patience.race(shows(frame)).catch(() => false));
  return (await Promise.all(shown)).includes(true);
}

// These run in the page.

/** As it is shown, and as it is written: a style may put it in capitals. */
function textsOf(element: HTMLElement): { texts: string[]; isPassword: boolean } {
  if (element instanceof HTMLSelectElement) {
    const labels = Array.from(element.selectedOptions, ({ label }) => label);
    return { texts: [labels.join(" ")], isPassword: false };
  }
  const texts = element.matches("input, textarea")
    ? [(element as HTMLInputElement).value]
    : [element.innerText ?? element.textContent, element.textContent ?? ""];
  return { texts, isPassword: element.matches('[type="password" i]') };
}

function hasVisibleText(text: string): boolean {
  if (!document.body || innerWidth === 0) return false;
  const parts: Element[] = [document.body];
  const roots: ParentNode[] = [document];
  for (const root of roots) {
    for (const { shadowRoot } of root.querySelectorAll("*")) {
      if (!shadowRoot) continue;
      roots.push(shadowRoot);
      parts.push(...shadowRoot.children);
    }
  }
  // The `innerText` of an element that is not rendered is all of its text.
  return parts.some(
    (part) =>
      part.checkVisibility() &&
      (part as HTMLElement).innerText?.replace(/\s+/g, " ").toLowerCase().includes(text),
  );
}

function staysUnchanged(quietMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const end = (unchanged: boolean): void => {
      observer.disconnect();
      clearTimeout(timer);
      resolve(unchanged);
    };
    const observer = new MutationObserver(() => end(false));
    const timer = setTimeout(() => end(document.readyState !== "loading"), quietMs);
    observer.observe(document, {
      subtree: true,
      childList: true,
      attributes: true,
      characterData: true,
    });
  });
}
