import type { Answer, Dispatched, StepResult } from "@onetake/client";

/** `stdout` and `stderr` are the code's own and are shown as they are. The others are whole lines. */
export interface Part {
  role: "stdout" | "stderr" | "value" | "note" | "error" | "warning";
  text: string;
}

const MAX_INLINE_CHARS = 100;

const AFTERMATH: Record<Dispatched, string> = {
  no: "Nothing ran.",
  yes: "What it did before the failure stays done.",
  unknown: "It may have had its effect: check before you repeat it.",
};

/** An answer in words, for a person or an agent. Its images are left to the caller. */
export function answerParts(answer: Answer): Part[] {
  const { content = [], results = [], files = [], files_dropped = [] } = answer;
  const value = answer.result ?? readable(answer.data);
  const truncated = answer.output_truncated || answer.content_truncated;
  const parts: [Part["role"], string | false | undefined][] = [
    ["note", answer.restored && "The session was restored from its saved state."],
    ["stdout", answer.stdout],
    ["stderr", answer.stderr],
    ...content.map((item): [Part["role"], string | false] =>
      item.type === "text"
        ? [item.channel === "stderr" ? "stderr" : "stdout", item.text]
        : ["note", false],
    ),
    ["note", truncated && "The output was cut at its limit."],
    ["value", results.map(stepText).join("\n")],
    ["value", value !== undefined && value !== null && valueText(value)],
    ["note", files.map(({ name, size }) => `File: ${name}, ${size} bytes`).join("\n")],
    [
      "warning",
      files_dropped.map(({ name, reason }) => `${name} was dropped: ${reason}`).join("\n"),
    ],
    ["stderr", answer.stack && `${answer.stack}\n`],
    ["note", answer.divergence?.snapshot && `The page:\n${answer.divergence.snapshot}`],
    ["error", !answer.success && failureText(answer)],
    ["note", answer.repl_terminated && "The REPL ended, and its variables are gone."],
    ["warning", answer.warning],
  ];
  return parts.flatMap(([role, text]) => (text ? [{ role, text }] : []));
}

export function failureText(answer: Answer): string {
  const { failed_step: step, divergence, dispatched = "unknown" } = answer;
  const source = divergence ? ` at ${divergence.source.path}:${divergence.source.line}` : "";
  const subject = step
    ? `Step ${step.step} of ${answer.total} (${step.action})${source}`
    : "The call";
  return [
    `${subject} failed with ${answer.error_code}: ${answer.error}`,
    answer.hint,
    (!step || step.dispatched === "unknown") && AFTERMATH[dispatched],
  ]
    .filter(Boolean)
    .join("\n");
}

function stepText({ step, action, data, duration_ms }: StepResult): string {
  const line = `✓ ${step} ${action} (${Math.round(duration_ms)} ms)`;
  if (data === undefined || data === null) return line;
  const shown = readable(data);
  const brief = shown === data && JSON.stringify(data);
  if (brief && brief.length <= MAX_INLINE_CHARS) return `${line} ${brief}`;
  return `${line}\n${valueText(shown).replace(/^/gm, "    ")}`;
}

/** A snapshot is a tree in text, which JSON would put on one line. */
function readable(data: unknown): unknown {
  const { url, title, snapshot, ...rest } = Object(typeof data === "object" && data);
  const isSnapshot = typeof snapshot === "string" && url && Object.keys(rest).length === 0;
  return isSnapshot ? `Page: ${title}\nURL: ${url}\n${snapshot}` : data;
}

function valueText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}
