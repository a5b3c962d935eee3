import type { Action } from "./steps.ts";

/**
 * Whether a batch or replay may run each action. A composite is bounded by its deadline, and a
 * capture outlives the call that starts it, so a composite neither starts, reads nor ends one.
 */
export const IN_COMPOSITE: Record<Action, "allowed" | "refused" | "refused_while_capturing"> = {
  goto: "allowed",
  back: "allowed",
  forward: "allowed",
  reload: "allowed",
  new_tab: "allowed",
  switch_tab: "allowed",
  close_tab: "allowed",
  viewport: "allowed",
  scroll: "allowed",
  click: "allowed",
  hover: "allowed",
  fill: "allowed",
  type: "allowed",
  press: "allowed",
  check: "allowed",
  select: "allowed",
  upload: "allowed",
  snapshot: "allowed",
  get: "allowed",
  is: "allowed",
  wait: "allowed",
  evaluate: "allowed",
  screenshot: "allowed",
  pdf: "allowed",
  network: "allowed",
  record_start: "refused",
  record_stop: "refused",
  audio_start: "refused",
  audio_status: "refused",
  audio_stop: "refused",
  close: "refused_while_capturing",
};
