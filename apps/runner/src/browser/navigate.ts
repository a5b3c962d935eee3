import { type Deadline, deferred } from "@onetake/deadline";
import type { Tab } from "./target.ts";

/**
 * Loads a URL by GET, and says what went wrong if no page came. One that is still loading at the
 * deadline counts as come.
 */
export async function navigate(
  tab: Tab,
  url: string,
  deadline: Deadline,
): Promise<string | undefined> {
  const { session } = tab;
  const loaded = deferred();
  const listeners = [
    session.on("Page.frameStoppedLoading", ({ frameId }) => frameId === tab.id && loaded.resolve()),
    session.on("Inspector.targetCrashed", () => loaded.resolve()),
  ];
  try {
    const { errorText } = await deadline.race(session.send("Page.navigate", { url }));
    await deadline.outlasts(loaded.promise);
    return errorText || undefined;
  } catch (error) {
    await session.trySend("Page.stopLoading");
    return (error as Error).message;
  } finally {
    for (const stop of listeners) stop();
  }
}
