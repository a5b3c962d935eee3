import { StringDecoder } from "node:string_decoder";
import type { Limits } from "@onetake/contract";
import type { TextChannel } from "../executor-protocol.ts";
import type { Supervisor } from "./connection.ts";
import { Scope } from "./scope.ts";
import { withOwnPositions } from "./source.ts";
import { describeThrown } from "./thrown.ts";

/** Sends all that user code prints to the supervisor as it is printed, up to a call's limits. */
export class Output {
  private readonly supervisor: Supervisor;
  private readonly limits: Limits;
  private textBytesLeft = 0;
  private imageBytesLeft = 0;
  private cut = false;

  constructor(supervisor: Supervisor, limits: Limits) {
    this.supervisor = supervisor;
    this.limits = limits;
    this.renewBudget();
    this.capture("stdout");
    this.capture("stderr");
    process.on("uncaughtException", (error) => this.report("Uncaught", error));
    process.on("unhandledRejection", (reason) => this.report("Unhandled rejection:", reason));
  }

  renewBudget(): void {
    this.textBytesLeft = this.limits.outputBytes;
    this.imageBytesLeft = this.limits.cellImageBytes;
    this.cut = false;
  }

  text(channel: TextChannel, whole: string): void {
    if (Scope.owner?.ended || whole === "") return;
    const left = this.textBytesLeft;
    let text = withOwnPositions(whole.slice(0, left + 1));
    this.textBytesLeft -= Buffer.byteLength(text);
    if (this.textBytesLeft < 0 || whole.length > left) {
      text = text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(left)).read);
      this.textBytesLeft = 0;
      this.flagCut();
    }
    if (text !== "") this.supervisor.notify("text", { channel, text });
  }

  image(mimeType: string, bytes: Buffer): void {
    if (bytes.length > this.limits.imageBytes)
      throw new RangeError(`The image is over the limit of ${this.limits.imageBytes} bytes`);
    if (bytes.length > this.imageBytesLeft) {
      this.flagCut();
      return;
    }
    this.imageBytesLeft -= bytes.length;
    this.supervisor.notify("image", { mimeType }, bytes);
  }

  private flagCut(): void {
    if (!this.cut) this.supervisor.notify("outputCut", null);
    this.cut = true;
  }

  private report(heading: string, thrown: unknown): void {
    this.text("stderr", `${heading} ${describeThrown(thrown).stack}\n`);
  }

  private capture(channel: "stdout" | "stderr"): void {
    const decoder = new StringDecoder();
    process[channel].write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
      this.text(channel, typeof chunk === "string" ? chunk : decoder.write(chunk));
      // At once: a loop that prints would pile deferred callbacks up without end.
      const done = rest.at(-1);
      if (typeof done === "function") done(null);
      return true;
    };
  }
}
