import type { Answer, CallOptions, Client } from "@onetake/client";
import { withClient } from "../connect.ts";
import { interruption } from "../interruption.ts";
import { showAnswer } from "../output/show-answer.ts";
import type { CallFlags } from "./flags.ts";

export type CliCallOptions = CallOptions<false> & { timeout_sec?: number };

export function callOptions(flags: CallFlags, signal: AbortSignal): CliCallOptions {
  return { idempotencyKey: flags.key, timeout_sec: flags.timeout, raiseOnFailure: false, signal };
}

/** Makes one call, shows its answer, and sets the exit code. */
export function makeCall<A extends Answer>(
  flags: CallFlags,
  call: (client: Client, options: CliCallOptions) => Promise<A>,
): Promise<A> {
  return withClient(flags, async (client) => {
    const answer = await call(client, callOptions(flags, interruption()));
    await showAnswer(client, answer, flags);
    if (!answer.success) process.exitCode = 1;
    return answer;
  });
}
