import type { BrowserOptions, CallKind, Failure, Limits, TabInfo } from "@onetake/contract";
import type { Changes, Report, StepProgress } from "./reports.ts";

/** The file descriptor on which a supervisor or an executor talks to whoever started it. */
export const CHANNEL_FD = 3;

/** Paths are as the supervisor sees them. */
export interface BootConfig {
  chromium: string;
  /** Whether Chromium can keep its own sandbox here. */
  chromiumSandbox: boolean;
  ffmpeg?: string;
  /** User code's working folder. Its files are the session's files. */
  workDir: string;
  /** For the browser's profile and all else that is not kept. */
  scratchDir: string;
  /** The Unix socket of an HTTP proxy, which is the only way out. */
  egressSocket: string;
  limits: Limits;
}

export interface Run {
  callId: string;
  kind: CallKind;
  /** An executor's name, or `REPL_LANE`. */
  lane: string;
  timeoutMs: number;
  /** Runs in a clean context, set up by the task's `browser`, on a sandbox that was never opened. */
  throwaway: boolean;
  /** The session's, from which refs are numbered. */
  generation?: number;
}

/** What a worker asks of a sandbox's supervisor. */
export interface SupervisorMethods {
  /** Answers once Chromium and the default executor are up. */
  boot: { takes: BootConfig; gives: null };
  /** Hands over one part of the saved state, as bytes, ahead of `open`. */
  putPart: { takes: { name: string }; gives: null };
  /** Makes this a session's sandbox, from the parts given. `start_url` is loaded if no tab was saved. */
  open: { takes: Omit<BrowserOptions, "storage_state" | "proxy">; gives: null };
  /** Answers once a call could begin at once on that lane. */
  prepare: { takes: { lane: string; throwaway: boolean }; gives: null };
  /**
   * The bytes are the `Task` as JSON. Answers only when the code has ended or is dead, and after the
   * `changed` that tells of its changes. The reply's bytes are its `result` as JSON, if it has one.
   */
  run: { takes: Run; gives: Report };
  /** Kills a call's code. Its `run` then reports this failure. */
  stop: { takes: { callId: string; failure: Failure }; gives: null };
  /** Answers after a `changed` for all that has changed so far, if anything has. */
  collect: { takes: null; gives: null };
  /** Ends an idle executor and forgets which tab was its own. */
  retireExecutor: { takes: { name: string; closeTab: boolean }; gives: null };
  /** Gives the texts with the session's secrets hidden. */
  redact: { takes: string[]; gives: string[] };
  tabs: { takes: null; gives: TabInfo[] };
  /** The reply's bytes are a JPEG of the active tab. It waits for no call. */
  screenshot: { takes: null; gives: null };
  /** The reply's bytes are the file from `offset`, at most `CHUNK_BYTES` of it. */
  readFile: { takes: { name: string; offset: number }; gives: { size: number } };
  /** Writes the bytes. The file appears once the `last` are in, and is not reported as a change. */
  writeFile: { takes: { name: string; offset: number; last: boolean }; gives: null };
  removeFile: { takes: { name: string }; gives: null };
}

/** What a supervisor asks of its worker. */
export interface WorkerMethods {
  /** A notification. The bytes are those of its `parts`, one after another. */
  changed: { takes: Changes; gives: null };
  /** Answers once the step is stored. The bytes are its `data` as JSON, if it has any. */
  stepDone: { takes: StepProgress; gives: null };
}
