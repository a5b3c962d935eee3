import { Deadline, deferred } from "@onetake/deadline";
import type { Frame, Page, Response } from "playwright-core";
import { targetIdOf } from "../../playwright/objects.ts";
import { askSupervisor } from "../host.ts";
import { isTimeout } from "../playwright-errors.ts";
import type { Actions, Scope } from "../scope.ts";
import { StepError } from "../step-error.ts";

/** A tab that the step before has opened takes a moment to appear. */
const TAB_PATIENCE_MS = 2000;
const ERROR_PAGE_MS = 2000;

export const navigation: Actions<
  "goto" | "back" | "forward" | "reload" | "new_tab" | "switch_tab" | "close_tab" | "viewport"
> = {
  goto: ({ url, wait_until }, scope) =>
    arrive(scope, scope.page.goto(url, { waitUntil: wait_until, ...scope.inTime })),
  back: (_, scope) => arrive(scope, scope.page.goBack(scope.inTime)),
  forward: (_, scope) => arrive(scope, scope.page.goForward(scope.inTime)),
  reload: (_, scope) => arrive(scope, scope.page.reload(scope.inTime)),

  async new_tab({ url }, scope) {
    const page = await scope.host.context.newPage();
    try {
      if (url) await page.goto(url, scope.inTime);
    } catch (error) {
      // Else each attempt would leave a tab behind.
      await page.close();
      throw error;
    }
    await scope.host.activate(page);
    return listTabs(scope);
  },

  async switch_tab({ index }, scope) {
    const page = await tabAt(scope, index);
    await Promise.all([scope.host.activate(page), scope.read(page.bringToFront())]);
    return listTabs(scope);
  },

  async close_tab({ index }, scope) {
    await (index === undefined ? scope.page : await tabAt(scope, index)).close();
    return listTabs(scope);
  },

  async viewport({ width, height }, scope) {
    const sized = await askSupervisor(scope.host, "setViewport", { width, height });
    // A screenshot puts back the size that Playwright was last given.
    const pages = scope.host.context.pages().filter((page) => sized.includes(targetIdOf(page)));
    await scope.read(Promise.all(pages.map((page) => page.setViewportSize({ width, height }))));
  },
};

async function arrive(scope: Scope, loading: Promise<Response | null>): Promise<unknown> {
  const { page } = scope;
  const committed = deferred();
  const onCommit = (frame: Frame): unknown => frame === page.mainFrame() && committed.resolve();
  page.on("framenavigated", onCommit);
  const response = await loading
    .catch(async (error) => {
      // A page that came later would interrupt the next step. Chromium's error page is one.
      if (isTimeout(error)) await askSupervisor(scope.host, "stopLoading");
      else if (/net::ERR_(?!ABORTED)/.test(error.message)) {
        await scope.deadline.child(ERROR_PAGE_MS, "The error page").outlasts(committed.promise);
      }
      throw error;
    })
    .finally(() => page.off("framenavigated", onCommit));
  const title = await scope.read(page.title());
  return {
    url: scope.redact(page.url()),
    title: scope.redact(title),
    status: response?.status(),
  };
}

async function tabAt(scope: Scope, index: number): Promise<Page> {
  const patience = new Deadline(
    Math.min(TAB_PATIENCE_MS, scope.deadline.remainingMs / 2),
    "The tab",
  );
  return scope.until("there is no such tab", async () => {
    const tabs = await scope.host.tabs();
    if (tabs[index] || !patience.expired) return tabs[index];
    throw new StepError(
      "tab_not_found",
      `There is no tab ${index}. Tabs count from 0, and there are ${tabs.length}.`,
    );
  });
}

async function listTabs({ host, redact }: Scope): Promise<unknown> {
  const active = await host.page();
  const tabs = (await host.tabs()).map((page, index) => ({
    index,
    url: redact(page.url()),
    active: page === active,
  }));
  return { tabs };
}
