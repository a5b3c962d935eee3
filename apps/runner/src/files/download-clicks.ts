import { Deadline, type Deferred, deferred } from "@onetake/deadline";
import type { Tabs } from "../browser/tabs.ts";
import { Tab } from "../browser/target.ts";
import { type EndedCall, lineageOf } from "./ownership.ts";

const WORLD_NAME = "onetake-downloads";
const BINDING = "onetakeDownloadClicked";
/** A page may have cancelled the click, and then nothing ever comes of it. */
const ANSWER_MS = 10_000;

const LISTENER = `navigation.addEventListener("navigate", (event) => {
  if (event.downloadRequest !== null) ${BINDING}("");
})`;

interface Click {
  /** The tab that it was in, and then those that opened it. */
  lineage: string[];
  at: number;
  patience: Deadline;
  answered: Deferred<void>;
}

/** Clicks on `<a download>`, of which the browser says nothing until the site has answered. */
export class DownloadClicks {
  private unanswered: Click[] = [];

  constructor(tabs: Tabs) {
    tabs.onAttach((target) => {
      if (!(target instanceof Tab)) return;
      const { session } = target;
      session.on("Runtime.bindingCalled", () => {
        const patience = new Deadline(ANSWER_MS, "A download");
        this.unanswered = this.unanswered.filter((click) => !click.patience.expired);
        this.unanswered.push({
          lineage: lineageOf(tabs, target),
          at: performance.now(),
          patience,
          answered: deferred(),
        });
      });
      void session.trySend("Runtime.enable");
      void session.trySend("Runtime.addBinding", {
        name: BINDING,
        executionContextName: WORLD_NAME,
      });
      void session.trySend("Page.addScriptToEvaluateOnNewDocument", {
        source: LISTENER,
        worldName: WORLD_NAME,
      });
    });
  }

  /** A download has begun. After a redirect its URL is not the link's, so a tab's clicks are only counted. */
  answer(tabIds: string[]): void {
    const index = this.unanswered.findLastIndex(
      ({ lineage: [tabId] }) => tabIds.length === 0 || tabIds.some((id) => id === tabId),
    );
    if (index !== -1) this.unanswered.splice(index, 1)[0]?.answered.resolve();
  }

  /** Resolves once as many downloads have begun as the call clicked links. */
  async answered({ mark, deadline, signal, isOwn }: EndedCall): Promise<void> {
    const own = this.unanswered.filter(({ at, lineage }) => at >= mark && isOwn(lineage));
    for (const { patience, answered } of own) {
      await deadline.child(patience.remainingMs, "A download").outlasts(answered.promise, signal);
    }
  }

  clear(): void {
    this.unanswered = [];
  }
}
