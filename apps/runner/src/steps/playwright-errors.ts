import { DeadlineExceeded } from "@onetake/deadline";
import { StepError } from "./step-error.ts";

const CALL_LOG = "\nCall log:";
const OBSTACLE =
  /element is (?:not (?:visible|enabled|editable|stable)|outside of the viewport)|intercepts pointer events|did not find some options|waiting for scheduled navigations|navigating to/g;
const OBSTACLE_IN_WORDS: Record<string, string> = {
  "intercepts pointer events": "another element covers it",
  "did not find some options": "there is no such option",
  "waiting for scheduled navigations": "the page that it led to was still loading",
  "navigating to": "the page was still loading",
};

export function isTimeout(error: unknown): boolean {
  return error instanceof DeadlineExceeded || (error as Error)?.name === "TimeoutError";
}

export function isAmbiguity(error: unknown): boolean {
  return /^(?:\w+\.\w+: )?(?:Error: )?strict mode violation/.test(messageOf(error));
}

export function isInterruptedByNavigation(error: unknown): boolean {
  return /context was destroyed|Cannot find context|Frame (?:was|has been) detached|Invalid frame in aria-ref|Unable to adopt/.test(
    messageOf(error),
  );
}

/** The element left the page under an action, by itself or with its document. */
export function isDetachment(error: unknown): boolean {
  const { message } = partsOf(error);
  return /Element is not attached/.test(message) || isInterruptedByNavigation(message);
}

export function hasClicked(error: unknown): boolean {
  return /click action done/.test(partsOf(error).log);
}

/** What a timed-out action was last waiting for, if its call log tells. */
export function obstacleOf(error: unknown): string | undefined {
  const { log } = partsOf(error);
  const obstacle = log.match(OBSTACLE)?.at(-1);
  if (obstacle) return OBSTACLE_IN_WORDS[obstacle] ?? `the ${obstacle}`;
  return /waiting for (?:locator|getBy)/.test(log) && !log.includes("resolved to")
    ? "no element matched"
    : undefined;
}

/** The call log is left out. It quotes typed text, cut short where redaction would not know it. */
export function explain(error: unknown, otherwise: "action_failed" | "exception"): StepError {
  const message = partsOf(error)
    .message.replace(/^\w+\.[\w$]+: /, "")
    .replace(/\n\s+at .*/g, "")
    .trim();
  if (/^(?:Page|Target) crashed|page crashed!/.test(message)) {
    return new StepError("browser_crashed", "The tab crashed.");
  }
  if (otherwise === "exception") return new StepError("exception", message);
  if (
    /while parsing (?:css )?selector|not a valid (?:selector|XPath)|Unknown engine/.test(message)
  ) {
    return new StepError("selector_invalid", message);
  }
  const code = /net::ERR_|Download is starting|interrupted by another navigation/.test(message)
    ? "navigation_failed"
    : otherwise;
  return new StepError(code, message.replace(/^Error: /, ""));
}

function partsOf(error: unknown): { message: string; log: string } {
  const [message = "", log = ""] = messageOf(error).split(CALL_LOG);
  return { message, log };
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
