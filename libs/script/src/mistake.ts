import { Refusal } from "@onetake/contract";

/** Something wrong with one line. Its message never quotes an argument, which may be a password. */
export class Mistake extends Error {}

export function invalidScript(line: number, message: string): Refusal {
  return new Refusal("script_invalid", { message: `Line ${line}: ${message}`, details: { line } });
}

/** Turns a `Mistake` made by `read` into a refusal that names the line. */
export function atLine<T>(line: number, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof Mistake ? invalidScript(line, error.message) : error;
  }
}
