import { stat } from "node:fs/promises";
import type { StepOf } from "@onetake/contract";
import { hasClicked, isDetachment } from "../playwright-errors.ts";
import type { Actions } from "../scope.ts";
import { StepError } from "../step-error.ts";

export const input: Actions<
  "click" | "hover" | "fill" | "type" | "press" | "check" | "select" | "upload" | "scroll"
> = {
  async click({ x, y, button, count }, scope, target) {
    const options = { button, clickCount: count };
    if (x !== undefined && y !== undefined) await scope.page.mouse.click(x, y, options);
    else await (await target.element()).click({ ...options, ...scope.inTime });
  },

  async hover({ x, y }, scope, target) {
    if (x !== undefined && y !== undefined) await scope.page.mouse.move(x, y);
    else await (await target.element()).hover(scope.inTime);
  },

  async fill({ text }, scope, target) {
    await (await target.element()).fill(text, scope.inTime);
  },

  async type({ text }, scope, target) {
    if (target.name) return (await target.element()).pressSequentially(text, scope.inTime);
    // The keyboard has no timeout, and would type on after the step had been given up.
    for (const character of text) {
      scope.checkTime();
      await scope.page.keyboard.type(character);
    }
  },

  async press({ key }, scope, target) {
    if (target.name) await (await target.element()).press(key, scope.inTime);
    else await scope.page.keyboard.press(key);
  },

  // By a handle: if the click removes the box, a locator would go on to click its next match.
  async check({ checked }, scope, target) {
    for (;;) {
      const box = await (await target.element()).elementHandle(scope.inTime);
      try {
        return await box?.setChecked(checked, scope.inTime);
      } catch (error) {
        if (!isDetachment(error)) throw error;
        if (hasClicked(error)) return;
      }
      scope.checkTime();
    }
  },

  async select({ value }, scope, target) {
    await (await target.element()).selectOption(value, scope.inTime);
  },

  async upload({ file }, scope, target) {
    const names = [file].flat();
    for (const name of names) {
      if (!(await stat(name).catch(() => undefined))?.isFile()) {
        throw new StepError("file_not_found", `The session has no file named ${name}.`);
      }
    }
    await (await target.element()).setInputFiles(names, scope.inTime);
  },

  async scroll({ direction, amount }, scope, target) {
    const element = target.name ? await target.element() : scope.page.locator(":root");
    if (target.name && !direction && amount === undefined)
      return element.scrollIntoViewIfNeeded(scope.inTime);
    return scope.read(element.evaluate(scrollElement, { direction, amount }, scope.inTime));
  },
};

/** Runs in the page. */
function scrollElement(
  element: Element,
  { direction = "down", amount = 1 }: Pick<StepOf<"scroll">, "direction" | "amount">,
): { x: number; y: number } {
  const sideways = direction === "left" || direction === "right";
  const overflows = (box: Element): boolean =>
    sideways ? box.scrollWidth > box.clientWidth : box.scrollHeight > box.clientHeight;
  const page = document.scrollingElement ?? document.documentElement;
  let scroller = element === document.documentElement ? page : element;
  if (scroller === page && !overflows(page)) {
    // An application's page stands still, and a pane in its middle scrolls.
    const panes = document.elementsFromPoint(innerWidth / 2, innerHeight / 2);
    const scrolls = (pane: Element): boolean => /auto|scroll/.test(getComputedStyle(pane).overflow);
    scroller = panes.find((pane) => overflows(pane) && scrolls(pane)) ?? page;
  }
  const screen = sideways ? scroller.clientWidth : scroller.clientHeight;
  const sign = direction === "up" || direction === "left" ? -1 : 1;
  const pixels = sign * (amount < 10 ? amount * screen : amount);
  scroller.scrollBy({ [sideways ? "left" : "top"]: pixels, behavior: "instant" });
  return { x: scroller.scrollLeft, y: scroller.scrollTop };
}
