import { createInterface } from "node:readline";
import type { Client } from "@onetake/client";
import { tokenizer } from "acorn";
import { onSession } from "../connect.ts";
import { interruption } from "../interruption.ts";
import { showAnswer } from "../output/show-answer.ts";
import { showError } from "../output/show-error.ts";
import type { CallFlags } from "./flags.ts";
import { callOptions } from "./make-call.ts";

const NESTING: Record<string, number> = {
  "(": 1,
  "[": 1,
  "{": 1,
  "${": 1,
  ")": -1,
  "]": -1,
  "}": -1,
};

/** Reads cells from standard input. At a terminal, Ctrl-C cancels a cell and Ctrl-D leaves. */
export async function prompt(client: Client, name: string, flags: CallFlags): Promise<void> {
  const interactive = process.stdin.isTTY;
  const interrupted = interruption();
  const output = interactive ? process.stdout : undefined;
  const lines = createInterface({ input: process.stdin, output, signal: interrupted });
  let cell = "";
  let running: AbortController | undefined;
  let open = true;

  const ask = (): void => {
    if (!open) return;
    lines.setPrompt(cell ? "... " : `${name}> `);
    lines.prompt();
  };
  const run = async (code: string): Promise<boolean> => {
    running = new AbortController();
    const options = callOptions(flags, running.signal);
    try {
      const answer = await onSession(client, name, (session) => session.repl(code, options));
      await showAnswer(client, answer, flags);
      return answer.success;
    } catch (error) {
      interrupted.throwIfAborted();
      if (!interactive) throw error;
      showError(error, flags);
      return false;
    } finally {
      running = undefined;
    }
  };

  interrupted.addEventListener("abort", () => running?.abort());
  lines.on("close", () => {
    open = false;
  });
  lines.on("SIGINT", () => {
    if (running) return running.abort(new Error("The cell was cancelled."));
    if (cell === "" && lines.line === "") return lines.close();
    cell = "";
    lines.write(null, { ctrl: true, name: "e" });
    lines.write(null, { ctrl: true, name: "u" });
    ask();
  });

  try {
    ask();
    for await (const line of lines) {
      interrupted.throwIfAborted();
      cell += `${line}\n`;
      if (!isUnfinished(cell)) {
        const code = cell;
        cell = "";
        // Piped cells are a script: the later ones count on the earlier ones.
        if (code.trim() !== "" && !(await run(code)) && !interactive) {
          process.exitCode = 1;
          return;
        }
      }
      ask();
    }
    if (cell !== "" && !interactive && !(await run(cell))) process.exitCode = 1;
  } finally {
    lines.close();
  }
}

/** Counts brackets rather than parsing, so that TypeScript passes too. */
function isUnfinished(code: string): boolean {
  try {
    let depth = 0;
    for (const { type } of tokenizer(code, { ecmaVersion: "latest" })) {
      depth += NESTING[type.label] ?? 0;
    }
    return depth > 0;
  } catch (error) {
    return /^Unterminated (template|comment)/.test((error as Error).message);
  }
}
