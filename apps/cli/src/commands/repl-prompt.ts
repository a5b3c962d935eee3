import { createInterface } from "node:readline";
import type { Client } from "@onetake/client";
import { onSession } from "../connect.ts";
import { interruption } from "../interruption.ts";
import { showAnswer } from "../output/show-answer.ts";
import { showError } from "../output/show-error.ts";
import { CellBuffer } from "./cell-buffer.ts";
import type { CallFlags } from "./flags.ts";
import { callOptions } from "./make-call.ts";

/** Reads cells from standard input. At a terminal, Ctrl-C cancels a cell and Ctrl-D leaves. */
export async function prompt(client: Client, name: string, flags: CallFlags): Promise<void> {
  const interactive = process.stdin.isTTY;
  const interrupted = interruption();
  const output = interactive ? process.stdout : undefined;
  const lines = createInterface({ input: process.stdin, output, signal: interrupted });
  const cell = new CellBuffer();
  let running: AbortController | undefined;
  let open = true;

  const ask = (): void => {
    if (!open) return;
    lines.setPrompt(cell.isEmpty ? `${name}> ` : "... ");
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
    if (cell.isEmpty && lines.line === "") return lines.close();
    cell.take();
    lines.write(null, { ctrl: true, name: "e" });
    lines.write(null, { ctrl: true, name: "u" });
    ask();
  });

  try {
    ask();
    for await (const line of lines) {
      interrupted.throwIfAborted();
      cell.add(line);
      if (cell.isFinished) {
        const code = cell.take();
        // Piped cells are a script: the later ones count on the earlier ones.
        if (code.trim() !== "" && !(await run(code)) && !interactive) {
          process.exitCode = 1;
          return;
        }
      }
      ask();
    }
    if (!cell.isEmpty && !interactive && !(await run(cell.take()))) process.exitCode = 1;
  } finally {
    lines.close();
  }
}
