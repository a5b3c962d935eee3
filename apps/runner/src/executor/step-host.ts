import type { Deadline } from "@onetake/deadline";
import type { View } from "../executor-protocol.ts";
import type { StepHost } from "../steps/host.ts";
import type { Runtime } from "./runtime.ts";

export function stepHost(runtime: Runtime, firstView: View, deadline: Deadline): StepHost {
  const { connection, supervisor, limits } = runtime;
  const { context } = connection;
  /** Good for the first look of the step that follows it, which thus costs no round trip. */
  let freshView: View | undefined = firstView;
  /** What a step goes by if it begins before the one before it is stored. */
  let latestView = firstView;
  let isPausing = false;
  const page: StepHost["page"] = () => {
    // Each attempt begins by asking for its page.
    if (isPausing) supervisor.notify("attemptBegins", null);
    const view = isPausing ? undefined : freshView;
    isPausing = false;
    freshView = undefined;
    return view ? connection.enter(view) : connection.currentPage();
  };
  return {
    context,
    deadline,
    limits,
    page,
    tabs: () => page().then(() => context.pages()),
    async activate(tab) {
      freshView = undefined;
      await connection.currentPage(tab);
    },
    attemptFailed(attempt) {
      supervisor.notify("attempt", attempt);
      isPausing = true;
    },
    async stepDone(progress, data) {
      freshView = latestView;
      latestView = (await supervisor.request("stepDone", progress, data)).value;
      freshView &&= latestView;
    },
    ask: async (request) => (await supervisor.request("service", request)).value,
  };
}
