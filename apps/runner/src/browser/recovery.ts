import { Deadline, sleep } from "@onetake/deadline";
import { navigate } from "./navigate.ts";
import type { Tabs } from "./tabs.ts";
import type { Tab, Target } from "./target.ts";

/** Silence for this long, from a tab whose call has just been stopped, is taken for a loop. */
const SUSPICION_MS = 200;
/** Harsher measures wait longer, so that a slow machine does not bring them on. */
const PATIENCE_MS = 1500;
const RESPIN_MS = 60;
const RELOAD_MS = 10_000;

const CLEAR_TIMERS = "for (let id = setTimeout(() => {}); id > 0; id--) clearTimeout(id)";

export function responds({ session }: Target, withinMs = SUSPICION_MS): Promise<boolean> {
  const probe = session.send("Runtime.evaluate", { expression: "0" });
  return new Deadline(withinMs, "A probe").outlasts(probe);
}

export async function dismissDialog(tab: Tab): Promise<void> {
  if (tab.dialogOpen) await tab.session.trySend("Page.handleJavaScriptDialog", { accept: false });
}

/** Until a navigation has its answer, the tab's page answers no command. */
export async function stopNavigation(tab: Tab): Promise<void> {
  if (tab.navigating) await tab.session.trySend("Page.stopLoading");
}

/** Makes a tab answer again, by the gentlest means that works. The last is to close it. */
export async function free(tabs: Tabs, tab: Tab): Promise<void> {
  if (tab.crashed) return;
  await dismissDialog(tab);
  await stopNavigation(tab);
  const documents = tabs.targets().filter((it) => it === tab || it.type === "iframe");
  const freed = await Promise.all(documents.filter((it) => it.tab === tab).map(breakLoop));
  if (freed.includes(false)) await tabs.close(tab);
}

async function breakLoop(target: Target): Promise<boolean> {
  const { session } = target;
  if (await responds(target)) return true;

  void session.trySend("Runtime.terminateExecution");
  await sleep(RESPIN_MS);
  if (await responds(target, PATIENCE_MS)) return true;

  // A timer starts the loop anew, so the page loses its timers.
  void session.trySend("Emulation.setScriptExecutionDisabled", { value: true });
  void session.trySend("Runtime.terminateExecution");
  await responds(target, PATIENCE_MS);
  void session.trySend("Runtime.evaluate", { expression: CLEAR_TIMERS });
  await responds(target, PATIENCE_MS);
  void session.trySend("Emulation.setScriptExecutionDisabled", { value: false });
  await sleep(RESPIN_MS);
  return responds(target, PATIENCE_MS);
}

/** Gives a crashed tab a new process. Reloading would do, but would post a form again. */
export async function revive(tabs: Tabs, tab: Tab): Promise<void> {
  for (const url of tab.fromGet ? [tab.url, "about:blank"] : ["about:blank"]) {
    await navigate(tab, url, new Deadline(RELOAD_MS, "Reloading a crashed tab"));
    if (!tab.crashed && (await responds(tab, PATIENCE_MS))) return;
  }
  await tabs.close(tab);
}
