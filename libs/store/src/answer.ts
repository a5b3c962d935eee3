import type {
  Attempt,
  CallAnswer,
  CallSummary,
  ExecuteAnswer,
  Failure,
  ReplAnswer,
  ReplayAnswer,
  StepResult,
  StepsTask,
} from "@onetake/contract";
import type { StartedCall } from "./records.ts";

const SUMMARY_ERROR_CHARS = 500;

export interface CompletedStep extends Omit<StepResult, "data"> {
  /** As JSON. */
  data?: Buffer;
}

export type Kept = Pick<CallAnswer, "durability" | "warning" | "files" | "files_dropped">;

/** All that is known of how a call ended. Of one that was cut short, that may be only its failure. */
export interface Ending {
  failure?: Failure;
  durationMs: number;
  kept: Kept;
  /** As JSON. */
  result?: Buffer;
  execute?: Omit<ExecuteAnswer, keyof CallAnswer | "result">;
  repl?: Omit<ReplAnswer, keyof CallAnswer | "result">;
  steps?: {
    task: StepsTask;
    completed: CompletedStep[];
    failed?: { attempts: Attempt[]; snapshot?: string };
  };
}

export interface Answer {
  body: Buffer;
  summary: CallSummary;
}

type Pieces = (string | Buffer)[];

/** The part of an answer that depends on the kind of call. */
interface Particulars {
  fields: object;
  /** A last field, whose value is JSON already and may be large. */
  raw?: [name: string, json: Pieces];
  attempts: CallSummary["attempts"];
}

/** The one answer of a started call, whether its worker or the sweeper writes it. */
export function composeAnswer(call: StartedCall, ending: Ending): Answer {
  const { failure, kept, steps } = ending;
  const ranSomething = failure?.dispatched === "no" && steps?.completed.length;
  const { fields, raw, attempts } = particulars(call, ending);
  const summary: CallSummary = {
    success: !failure,
    error: brief(failure?.error),
    error_code: failure?.error_code,
    dispatched: ranSomething ? "yes" : failure?.dispatched,
    queued_ms: call.started_at - call.queued_at,
    duration_ms: Math.round(ending.durationMs),
    durability: kept.durability,
    attempts: attempts.map((attempt) =>
      attempt.error ? { ...attempt, error: brief(attempt.error) } : attempt,
    ),
  };
  const common: CallAnswer = {
    success: summary.success,
    error: failure?.error,
    error_code: summary.error_code,
    dispatched: summary.dispatched,
    hint: failure?.hint,
    queued_ms: summary.queued_ms,
    duration_ms: summary.duration_ms,
    durability: kept.durability,
    call_id: call.id,
    session_id: call.session,
    generation: call.generation,
    restored: call.restored,
    warning: kept.warning,
    files: kept.files,
    files_dropped: kept.files_dropped,
  };
  const pieces = withRawField(Object.assign(common, fields), raw);
  const body = Buffer.concat(
    pieces.map((piece) => (typeof piece === "string" ? Buffer.from(piece) : piece)),
  );
  return { body, summary };
}

function particulars(call: StartedCall, ending: Ending): Particulars {
  const { failure, result, steps } = ending;
  const cutShort = [
    { success: !failure, error: failure?.error, duration_ms: Math.round(ending.durationMs) },
  ];
  if (call.kind === "execute") {
    const fields = ending.execute ?? { stdout: "", stderr: "", attempts: cutShort };
    return { fields, raw: ["result", [result ?? "null"]], attempts: fields.attempts };
  }
  if (!steps) {
    const fields = ending.repl ?? { content: [], content_truncated: false, repl_terminated: true };
    return { fields, raw: result && ["result", [result]], attempts: cutShort };
  }
  if (call.kind === "action") {
    const [done] = steps.completed;
    const attempts = done?.attempts ?? steps.failed?.attempts ?? cutShort;
    return { fields: { attempts }, raw: done?.data && ["data", [done.data]], attempts };
  }
  return compositeParticulars(call, steps, failure);
}

function compositeParticulars(
  call: StartedCall,
  { task, completed, failed }: NonNullable<Ending["steps"]>,
  failure: Failure | undefined,
): Particulars {
  const step = task.from + completed.length;
  const planned = task.steps[step - 1];
  const fields: Partial<ReplayAnswer> = {
    total: task.steps.length,
    executed: completed.length,
    plan_digest: task.script?.plan_digest,
  };
  if (failure && planned) {
    const { name: action, line } = planned;
    fields.failed_step = {
      step,
      action,
      dispatched: failure.dispatched,
      line,
      attempts: failed?.attempts,
    };
    fields.divergence = task.script && {
      source: { path: task.script.path, line: line ?? 1 },
      hint: failure.hint ?? resumeHint(call, step, failure),
      snapshot: failed?.snapshot,
      resume: {
        from: step,
        alternate_from: step + 1,
        plan_digest: task.script.plan_digest,
        generation: call.generation,
      },
    };
  }
  const results = completed.flatMap(({ data, ...result }, index) => [
    index === 0 ? "" : ",",
    ...withRawField(result, data && ["data", [data]]),
  ]);
  const attempts = [...completed, { step, attempts: failed?.attempts ?? [] }].flatMap((each) =>
    each.attempts.map((attempt) => ({ step: each.step, ...attempt })),
  );
  return { fields, raw: ["results", ["[", ...results, "]"]], attempts };
}

function resumeHint(call: StartedCall, step: number, failure: Failure): string {
  if (!call.session)
    return "A throwaway replay cannot be resumed. Run the script on a session to resume it.";
  const check =
    failure.dispatched === "unknown"
      ? `Step ${step} may have taken effect, so look at the page first. `
      : "";
  return `${check}Resume from step ${step} to try it again, or do it by hand and resume from step ${step + 1}.`;
}

function withRawField(fields: object, raw: Particulars["raw"]): Pieces {
  const json = JSON.stringify(fields);
  return raw ? [`${json.slice(0, -1)},"${raw[0]}":`, ...raw[1], "}"] : [json];
}

function brief(error: string | undefined): string | undefined {
  return error?.slice(0, SUMMARY_ERROR_CHARS);
}
