import { inspect, types } from "node:util";
import type { Failure } from "@onetake/contract";
import { CallFailure } from "./call-failure.ts";
import { USER_FOLDER, withOwnPositions } from "./source.ts";

const MAX_CHARS = 8192;
const FRAME = /^\s+at /;

/** Whatever was thrown, in words, with a stack that holds only the caller's own frames. */
export function describeThrown(thrown: unknown): { failure: Failure; stack?: string } {
  if (thrown instanceof CallFailure) return { failure: thrown.failure, stack: thrown.stack };
  let error = "The code threw a value that cannot be shown";
  let heading = error;
  let frames: string[] = [];
  try {
    error = withOwnPositions(messageOf(thrown));
    heading = isError(thrown) && !error.startsWith(thrown.name) ? `Error: ${error}` : error;
    frames = String((thrown as Error | undefined)?.stack)
      .slice(-MAX_CHARS)
      .split("\n")
      .filter((line) => FRAME.test(line) && line.includes(USER_FOLDER));
  } catch {}
  return {
    failure: { error, error_code: "exception", dispatched: "yes" },
    stack: [heading, ...frames.map(withOwnPositions)].join("\n"),
  };
}

function messageOf(thrown: unknown): string {
  if (!isError(thrown)) return clip(`The code threw ${inspect(thrown, { depth: 4 })}`);
  let message = headline(thrown);
  // `fetch failed`, for one, says nothing without its causes.
  const seen = new Set([thrown]);
  for (let { cause } = thrown; isError(cause) && !seen.has(cause); { cause } = cause) {
    seen.add(cause);
    message += `: ${headline(cause)}`;
  }
  return clip(message);
}

function headline({ name, message }: Error): string {
  return name === "Error" && message ? String(message) : [name, message].filter(Boolean).join(": ");
}

export function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

function clip(text: string): string {
  return text.length > MAX_CHARS ? `${text.slice(0, MAX_CHARS)}…` : text;
}
