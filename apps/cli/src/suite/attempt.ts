import { randomUUID } from "node:crypto";
import { type Answer, type BrowserSession, type Client, RequestError } from "@onetake/client";
import { DEFAULT_LIMITS, DEFAULT_TIMEOUT_SEC } from "@onetake/contract";
import { type Plan, planScript } from "@onetake/script";
import { failureText } from "../output/answer-parts.ts";
import { saveFiles } from "../output/show-answer.ts";
import { errorText } from "../output/show-error.ts";

/** The suite has no deadline, so a test may wait a day for a free slot. */
const QUEUE_TIMEOUT_SEC = 24 * 60 * 60;
/** Removes the session of a test run that was killed. */
const SESSION_TIMEOUT_SEC = 600;
/** Refusals that speak of the moment, and not of the script. */
const PASSING = [408, 412, 429];

export interface Script {
  path: string;
  text: string;
  variables: Record<string, string>;
}

export interface TestFailure {
  code: string;
  message: string;
  /** The server would not run it, so another attempt cannot help. */
  refused: boolean;
}

export interface AttemptReport {
  failure?: TestFailure;
  artifacts: string[];
  warnings: string[];
}

export function planOf({ path, text, variables }: Script, sessionName = "test"): Plan {
  // The server applies its own limit, which may be another.
  return planScript(text, { path, variables, sessionName, maxBytes: 8 * DEFAULT_LIMITS.codeBytes });
}

export function failureOf(error: unknown): TestFailure {
  const message = errorText(error);
  if (!(error instanceof RequestError)) return { code: "script_invalid", message, refused: true };
  const { code, status = 0 } = error;
  return { code, message, refused: status >= 400 && status < 500 && !PASSING.includes(status) };
}

/** One run of a script, in a session of its own. */
export class Attempt {
  private readonly report: AttemptReport = { artifacts: [], warnings: [] };
  private readonly name = `test-${randomUUID()}`;
  private readonly client: Client;
  private readonly script: Script;
  private readonly artifactsDir: string;
  private readonly signal: AbortSignal;
  private recording = false;

  constructor(client: Client, script: Script, artifactsDir: string, signal: AbortSignal) {
    this.client = client;
    this.script = script;
    this.artifactsDir = artifactsDir;
    this.signal = signal;
  }

  async run(): Promise<AttemptReport> {
    let session: BrowserSession | undefined;
    try {
      session = await this.client.sessions.create({
        name: this.name,
        tags: { test: this.script.path.slice(-256) },
        timeout_seconds: SESSION_TIMEOUT_SEC,
      });
      const failed = await this.play(session);
      if (failed) {
        const { error_code: code = "exception" } = failed;
        this.report.failure = { code, message: failureText(failed), refused: false };
        await this.keepEvidence(session);
      }
    } catch (error) {
      this.report.failure = failureOf(error);
    }
    if (session) await this.tolerate("The session was not deleted", session.delete());
    return this.report;
  }

  /** Replays up to each capture step, runs that by itself, and resumes. Gives the failed answer. */
  private async play(session: BrowserSession): Promise<Answer | undefined> {
    const { path, text, variables } = this.script;
    const { steps, planDigest, timeoutMs } = planOf(this.script, this.name);
    const options = this.callOptions();
    let leftMs = timeoutMs ?? DEFAULT_TIMEOUT_SEC * 1000;
    let resume = {};
    for (;;) {
      const replay = await session.replay(text, { ...options, path, variables, ...resume });
      await this.keep(replay);
      if (replay.success) return undefined;
      const { failed_step, total } = replay;
      const capture = failed_step && steps[failed_step.step - 1];
      if (!capture || replay.error_code !== "unsupported_in_composite") return replay;

      const action = await session.step(capture.step, options);
      await this.keep(action);
      if (!action.success) {
        return { ...action, total, failed_step, error: `${path}:${capture.line}: ${action.error}` };
      }
      if (capture.step.action === "record_start") this.recording = true;
      if (["record_stop", "close"].includes(capture.step.action)) this.recording = false;
      if (failed_step.step === total) return undefined;

      leftMs -= replay.duration_ms + action.duration_ms;
      const timeout_sec = Math.max(1, leftMs / 1000);
      resume = { from: failed_step.step + 1, plan_digest: planDigest, timeout_sec };
    }
  }

  private async keepEvidence(session: BrowserSession): Promise<void> {
    const options = { ...this.callOptions(), raiseOnFailure: true };
    const keep = async (answer: Promise<Answer>): Promise<void> => this.keep(await answer);
    const screenshot = session.step({ action: "screenshot", name: "failure.png" }, options);
    await this.tolerate("No screenshot was taken", keep(screenshot));
    if (!this.recording) return;
    const recording = session.step({ action: "record_stop" }, options);
    await this.tolerate("The recording was lost", keep(recording));
  }

  private async keep(answer: Answer): Promise<void> {
    if (answer.warning) this.report.warnings.push(answer.warning);
    const saving = saveFiles(this.client, answer, this.artifactsDir);
    this.report.artifacts.push(...((await this.tolerate("A file was not saved", saving)) ?? []));
  }

  /** Trouble beside the test is told, and never replaces its outcome. */
  private async tolerate<T>(problem: string, work: Promise<T>): Promise<T | undefined> {
    try {
      return await work;
    } catch (error) {
      this.report.warnings.push(`${problem}: ${(error as Error).message}`);
      return undefined;
    }
  }

  private callOptions() {
    return { signal: this.signal, raiseOnFailure: false, queue_timeout_sec: QUEUE_TIMEOUT_SEC };
  }
}
