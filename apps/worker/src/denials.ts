import { Deadline } from "@onetake/deadline";
import type { Report } from "@onetake/wire";
import { z } from "zod";
import type { Sandbox } from "./sandbox/index.ts";

const REDACT_MS = 1000;

/** A browser says only that a connection failed. The reason is known out here, at the proxy. */
export function withDenials(report: Report, denials: string[]): Report {
  if (denials.length === 0) return report;
  const { failure, execute, repl } = report;
  const text = `${denials.join("\n")}\n`;
  return {
    ...report,
    failure: failure && { ...failure, error: `${failure.error.trimEnd()}\n${text.trimEnd()}` },
    execute: execute && { ...execute, stderr: execute.stderr.replace(/(?<=[^\n])$/, "\n") + text },
    repl: repl && {
      ...repl,
      content: [...repl.content, { type: "text", channel: "stderr", text }],
    },
  };
}

/** A host may be a secret, and only the sandbox knows those. If it cannot say, nothing is told. */
export async function redacted(denials: string[], { channel }: Sandbox): Promise<string[]> {
  if (denials.length === 0) return denials;
  try {
    const reply = await new Deadline(REDACT_MS, "Redacting").race(
      channel.request("redact", denials),
    );
    return z.string().max(4096).array().length(denials.length).parse(reply.value);
  } catch {
    return [];
  }
}
