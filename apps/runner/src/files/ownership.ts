import type { Deadline } from "@onetake/deadline";
import type { Tabs } from "../browser/tabs.ts";
import type { Tab } from "../browser/target.ts";

export interface EndedCall {
  /** A moment from before the call began. */
  mark: number;
  deadline: Deadline;
  signal?: AbortSignal;
  /** Whether a download with these `tabIds` may be the call's doing. */
  isOwn(tabIds: string[]): boolean;
}

/** The ids of a tab and of those that opened it. */
export function lineageOf(tabs: Tabs, start: Tab | undefined): string[] {
  const tabIds: string[] = [];
  for (let tab = start; tab; tab = tabs.get(tab.openerId)) tabIds.push(tab.id);
  return tabIds;
}
