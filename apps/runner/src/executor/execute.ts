import { type ExecuteTask, timedOut } from "@onetake/contract";
import { type Deadline, DeadlineExceeded, retry } from "@onetake/deadline";
import type { Reply } from "@onetake/wire";
import type { Page } from "playwright-core";
import type { Outcome } from "../executor-protocol.ts";
import { dropHandlersAndBodies } from "../playwright/objects.ts";
import { CallFailure } from "./call-failure.ts";
import { compileBody, type Importer } from "./compile.ts";
import type { Runtime } from "./runtime.ts";
import { Scope } from "./scope.ts";
import { serialize } from "./serialize.ts";
import { describeThrown } from "./thrown.ts";

const MAX_KEPT_CHARS = 64 * 1024;

let last: { code: string; body: ReturnType<typeof compileBody> } | undefined;

/** Callers often send one piece of code many times over, with other `args`. */
function bodyOf(code: string, importer: Importer): ReturnType<typeof compileBody> {
  if (last?.code === code) return last.body;
  last = undefined;
  const body = compileBody(code, importer);
  if (code.length <= MAX_KEPT_CHARS) last = { code, body };
  return body;
}

export async function execute(
  task: ExecuteTask,
  firstPage: Page,
  deadline: Deadline,
  { connection, supervisor, limits, importer }: Runtime,
): Promise<Reply<Outcome>> {
  const { browser, context } = connection;
  let page = firstPage;
  let attempts = 0;
  const outcome: Outcome = {};
  try {
    const body = bodyOf(task.code, importer);
    const bytes = await retry(
      {
        retries: task.retries,
        delayMs: task.retry_delay_ms,
        deadline,
        isRetryable: (error) =>
          !(error instanceof CallFailure) && connection.isUsable && !connection.hasCrashed(page),
        onAttempt: ({ success, error, durationMs }) => {
          const attempt = { success, duration_ms: Math.round(durationMs) };
          if (success) outcome.attempt = attempt;
          else
            supervisor.notify("attempt", {
              ...attempt,
              error: describeThrown(error).failure.error,
            });
        },
      },
      async () => {
        if (attempts++ > 0) {
          supervisor.notify("attemptBegins", null);
          page = await connection.currentPage();
        }
        const args = attempts <= task.retries ? structuredClone(task.args) : task.args;
        try {
          const code = body(page, context, browser, args);
          return await Scope.around(async () => serialize(await code(), limits.resultBytes));
        } finally {
          browser.contexts().forEach(dropHandlersAndBodies);
        }
      },
    );
    return { value: outcome, bytes };
  } catch (error) {
    const isTimeout = error instanceof DeadlineExceeded;
    return { value: isTimeout ? { failure: timedOut(deadline.budgetMs) } : describeThrown(error) };
  }
}
