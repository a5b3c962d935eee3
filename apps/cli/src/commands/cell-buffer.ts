import { tokenizer } from "acorn";

const OPENERS = ["(", "[", "{", "${"];
const CLOSERS = [")", "]", "}"];
/** After one of these tokens a slash divides, and begins no regular expression. */
const VALUE_ENDS = ["name", "num", "string", "regexp", "this", ")", "]"];

/** Gathers lines into a cell. It counts brackets rather than parsing, so that TypeScript passes too. */
export class CellBuffer {
  private code = "";
  private summary = "";

  get isEmpty(): boolean {
    return this.code === "";
  }

  get isFinished(): boolean {
    return this.summary === "";
  }

  add(line: string): void {
    this.code += `${line}\n`;
    this.summary = summarize(`${this.summary}${line}\n`);
  }

  take(): string {
    const { code } = this;
    this.code = "";
    this.summary = "";
    return code;
  }
}

/** Short code that leaves open what `code` does, so that no line is read twice. Empty if nothing is open. */
function summarize(code: string): string {
  const open: string[] = [];
  let last = "";
  let comment = "";
  try {
    for (const { type } of tokenizer(code, { ecmaVersion: "latest" })) {
      last = type.label;
      if (CLOSERS.includes(last) || (last === "`" && open.at(-1) === "`")) open.pop();
      else if (OPENERS.includes(last) || last === "`") open.push(last);
    }
  } catch (error) {
    const { message } = error as Error;
    if (message.startsWith("Unterminated comment")) comment = "/* ";
    else if (!message.startsWith("Unterminated template")) return "";
  }
  if (open.length === 0) return comment;
  return open.join("") + (VALUE_ENDS.includes(last) ? "0\n" : "") + comment;
}
