import type { Attempt, Limits, ReplContent } from "@onetake/contract";
import type { Report, StepProgress } from "@onetake/wire";
import type { CdpMessage } from "./browser/cdp.ts";
import type { Viewport } from "./browser/target.ts";

/**
 * An executor reads `CHANNEL_FD` and writes here, blocking, so that all it has said is with the
 * supervisor even if its next statement never ends.
 */
export const EXECUTOR_OUT_FD = 4;

export type TextChannel = Extract<ReplContent, { type: "text" }>["channel"];

export interface ExecutorConfig {
  proxyUrl: string;
  downloadsDir: string;
  ffmpeg?: string;
  limits: Limits;
}

/** What the supervisor knows of the browser and Playwright cannot. */
export interface View {
  /** The tab that is `page`. */
  tabId: string;
  /** One that is `blocked`, by a navigation or a dialog, cannot be attached to for now. */
  tabs: { id: string; viewport?: Viewport; blocked: boolean }[];
  viewport: Viewport;
  userAgent?: string;
}

export interface Assignment {
  timeoutMs: number;
  view: View;
  replId: string;
}

/** What a call's own code could have changed. */
export interface Reach {
  state: boolean;
  /** Other than by a download. */
  files: boolean;
}

export interface Outcome extends Pick<Report, "failure" | "failedStep" | "wantsSleep" | "spent"> {
  stack?: string;
  /** Absent where it could have changed anything. */
  reach?: Reach;
  /** The one that succeeded. It comes with the reply, which spares the supervisor a wake-up. */
  attempt?: Attempt;
  /** A cell has left a `goto` running, for a later cell to await. */
  awaitsGoto?: boolean;
  /** Something of the call may still be running, so the executor must be killed. */
  abandon?: boolean;
}

/** What a supervisor asks of an executor. */
export interface ExecutorMethods {
  /** Connects Playwright to the browser: at the start, and again after user code closed it. */
  connect: { takes: ExecutorConfig; gives: null };
  /** A notification. The bytes are one message from the browser. */
  cdp: { takes: null; gives: null };
  /** Swaps every context for one new one. Gives none if an earlier call has marked this process. */
  renew: { takes: null; gives: { contextId?: string } };
  /** Answers once Playwright has that tab ready. */
  awaitTab: { takes: View; gives: null };
  /** The bytes are the `Task` as JSON, and the reply's its result. */
  run: { takes: Assignment; gives: Outcome };
}

/** What an executor asks of its supervisor. Those that give nothing are notifications. */
export interface LaneMethods {
  cdp: { takes: CdpMessage; gives: null };
  /** Playwright has closed its connection. */
  hangUp: { takes: null; gives: null };
  text: { takes: { channel: TextChannel; text: string }; gives: null };
  image: { takes: { mimeType: string }; gives: null };
  outputCut: { takes: null; gives: null };
  attemptBegins: { takes: null; gives: null };
  attempt: { takes: Attempt; gives: null };
  /** Activates a tab, if one is named, and makes sure that the lane has a working one. */
  view: { takes: { activate?: string }; gives: View };
  /** Answers once the step is stored, with the view for the next. */
  stepDone: { takes: Omit<StepProgress, "callId">; gives: View };
  service: { takes: unknown; gives: unknown };
}
