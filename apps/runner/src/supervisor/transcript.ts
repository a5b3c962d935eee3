import type { Attempt, ReplContent } from "@onetake/contract";
import type { Report } from "@onetake/wire";
import type { TextChannel } from "../executor-protocol.ts";

/** What a call has said so far. It is kept here so that it survives the executor's death. */
export class Transcript {
  readonly attempts: Attempt[] = [];
  private attemptBeganAt: number | undefined = performance.now();
  private cut = false;
  private readonly content: ReplContent[] = [];

  addText(channel: TextChannel, text: string): void {
    const last = this.content.at(-1);
    if (last?.type === "text" && last.channel === channel) last.text += text;
    else this.content.push({ type: "text", channel, text });
  }

  addAttempt(attempt: Attempt): void {
    this.attempts.push(attempt);
    this.attemptBeganAt = undefined;
  }

  beginAttempt(): void {
    this.attemptBeganAt = performance.now();
  }

  /** A completed step takes its attempts with it. */
  nextStep(): void {
    this.attempts.length = 0;
    this.beginAttempt();
  }

  addImage(mimeType: string, bytes: Buffer): void {
    this.content.push({ type: "image", mime_type: mimeType, data_b64: bytes.toString("base64") });
  }

  flagCut(): void {
    this.cut = true;
  }

  /** The attempt that was under way, if any, which its executor could not report. */
  addCutShortAttempt(error: string): void {
    if (this.attemptBeganAt === undefined) return;
    const duration_ms = Math.round(performance.now() - this.attemptBeganAt);
    this.attempts.push({ success: false, error, duration_ms });
  }

  asExecute(stack?: string): NonNullable<Report["execute"]> {
    const stderr = this.textOf("stderr");
    const gap = stderr === "" || stderr.endsWith("\n") ? "" : "\n";
    return {
      stdout: this.textOf("stdout"),
      stderr: stack ? `${stderr}${gap}${stack}\n` : stderr,
      output_truncated: this.cut || undefined,
      attempts: this.attempts,
    };
  }

  asRepl(stack?: string): NonNullable<Report["repl"]> {
    return { content: this.content, content_truncated: this.cut, stack };
  }

  private textOf(channel: TextChannel): string {
    return this.content
      .map((item) => (item.type === "text" && item.channel === channel ? item.text : ""))
      .join("");
  }
}
