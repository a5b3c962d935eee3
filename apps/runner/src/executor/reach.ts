import type { Reach } from "../executor-protocol.ts";

/** Playwright's operations that change nothing in the browser. Any other may. */
const READING =
  /^(__\w+|updateSubscription|title|content|waitFor(Timeout|Selector)|inner(Text|HTML)|textContent|getAttribute|inputValue|is[A-Z]\w+|query(Count|Selector|SelectorAll)|boundingBox|ariaSnapshot|screenshot|cookies)$/;
/** Those that take a path, or finish a file that an earlier one began. */
const WRITING = /screenshot|pdf|save|storageState|trac|har|zip|video|screencast|close/i;

/** Follows what a call could have changed, so that it is not told of another executor's changes. */
export class ReachWatch {
  reach: Reach = { state: false, files: false };
  /** For good, since code can keep a module, or a process that it started, for later calls. */
  private hasImported = false;

  begin(): void {
    this.reach = { state: false, files: this.hasImported };
  }

  noteOperation(method: string): void {
    this.reach.state ||= !READING.test(method);
    this.reach.files ||= WRITING.test(method);
  }

  noteImport(): void {
    this.hasImported = true;
    this.reach.files = true;
  }
}
