import type { Reach } from "../executor-protocol.ts";

/** Playwright's operations that change nothing in the browser. Any other may. */
const READING =
  /^(__\w+|updateSubscription|title|content|waitFor(Timeout|Selector)|inner(Text|HTML)|textContent|getAttribute|inputValue|is[A-Z]\w+|query(Count|Selector|SelectorAll)|boundingBox|ariaSnapshot|screenshot|cookies)$/;
/** Those that take a path, or finish a file that an earlier one began. */
const WRITING = /screenshot|pdf|save|storageState|trac|har|zip|video|screencast|close/i;

/** Follows what a call could have changed, so that it is not told of another executor's changes. */
export class ReachWatch {
  private operations = new Set<string>();
  /** For good, since code can keep a module, or a process that it started, for later calls. */
  private hasImported = false;

  begin(): void {
    this.operations = new Set();
  }

  noteOperation(method: string): void {
    this.operations.add(method);
  }

  noteImport(): void {
    this.hasImported = true;
  }

  get reach(): Reach {
    const operations = [...this.operations];
    return {
      state: operations.some((method) => !READING.test(method)),
      files: this.hasImported || operations.some((method) => WRITING.test(method)),
    };
  }
}
