import { Tab, type Target } from "./target.ts";

const DOCUMENTS_PER_SWEEP = 50;

/**
 * Chromium is in no hurry to free the pages that a tab has left, at some 2 MB each once Playwright
 * has looked at them. It does not know of the session's memory limit, so it is told when.
 */
export function sweepOldDocuments(target: Target): void {
  if (!(target instanceof Tab)) return;
  const { session } = target;
  let documents = 0;
  session.on("Page.frameNavigated", ({ frame }) => {
    if (!frame.parentId && ++documents % DOCUMENTS_PER_SWEEP === 0)
      void session.trySend("HeapProfiler.collectGarbage");
  });
}
