import type { Action, StepOf } from "@onetake/contract";
import { type Deadline, DeadlineExceeded, sleep } from "@onetake/deadline";
import type { Redactor } from "@onetake/script";
import type { Page } from "playwright-core";
import type { StepHost } from "./host.ts";
import { isInterruptedByNavigation } from "./playwright-errors.ts";
import type { Target } from "./target.ts";

const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 100;

/** Carries out one attempt at a step, and gives its `data`. */
export type Perform<Name extends Action> = (
  step: StepOf<Name>,
  scope: Scope,
  target: Target,
) => Promise<unknown>;

export type Actions<Names extends Action> = { [Name in Names]: Perform<Name> };

/** One attempt's page and time. */
export class Scope {
  readonly host: StepHost;
  readonly page: Page;
  readonly deadline: Deadline;
  readonly redact: Redactor;
  /** What was amiss at the last look, for the message of a timeout. */
  obstacle: string | undefined;

  constructor(host: StepHost, page: Page, deadline: Deadline, redact: Redactor) {
    this.host = host;
    this.page = page;
    this.deadline = deadline;
    this.redact = redact;
  }

  /** Options for Playwright, to which a timeout of zero means none. */
  get inTime(): { timeout: number } {
    return { timeout: Math.max(1, Math.ceil(this.deadline.remainingMs)) };
  }

  /** For work that has no timeout of its own, and that does no harm if it is left behind. */
  read<T>(work: Promise<T>): Promise<T> {
    return this.deadline.race(work);
  }

  /** Looks again and again, across navigations, until `look` finds something. */
  async until<T>(obstacle: string, look: () => Promise<T | false | undefined>): Promise<T> {
    for (let pauseMs = FIRST_POLL_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_POLL_MS)) {
      const found = await this.read(look()).catch((error) => {
        if (!isInterruptedByNavigation(error)) throw error;
      });
      this.obstacle = found ? undefined : obstacle;
      if (found) return found;
      await sleep(Math.min(pauseMs, this.deadline.remainingMs));
      this.checkTime();
    }
  }

  checkTime(): void {
    if (this.deadline.expired) throw new DeadlineExceeded(this.deadline.earliest);
  }
}
