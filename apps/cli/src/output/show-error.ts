import { RequestError } from "@onetake/client";
import { Interrupted } from "../interruption.ts";
import { UsageError } from "../usage-error.ts";
import { type Format, note, printJson } from "./terminal.ts";

export function errorText(error: unknown): string {
  if (!(error instanceof RequestError)) return (error as Error).message;
  const { message, hint, dispatched, idempotencyKey } = error;
  const doubt =
    dispatched === "unknown" &&
    idempotencyKey !== undefined &&
    `It may have run. To get its answer without a second run, repeat it with the key ${idempotencyKey}.`;
  return [message, doubt || hint].filter(Boolean).join("\n");
}

export function showError(error: unknown, { json }: Format): void {
  if (json) printJson(errorJson(error));
  else note(`onetake: ${errorText(error)}`, "red");
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof Interrupted) return error.exitCode;
  const misused =
    error instanceof UsageError ||
    (error instanceof RequestError && (error.status === 400 || error.code.includes("invalid")));
  return misused ? 2 : 1;
}

function errorJson(error: unknown): object {
  if (error instanceof RequestError) {
    const { code, message, dispatched, hint, details, idempotencyKey } = error;
    return { code, message, dispatched, hint, details, idempotency_key: idempotencyKey };
  }
  const { message } = error as Error;
  if (error instanceof UsageError) return { code: "bad_usage", message, dispatched: "no" };
  const code = error instanceof Interrupted ? "interrupted" : "command_failed";
  return { code, message, dispatched: "unknown" };
}
