import { EgressDenied, placeOf, type Target } from "./gate.ts";

const MAX_SENTENCES = 10;
const MAX_SENTENCE_CHARS = 500;
/** How Chromium, `fetch` and `page.request` say that the proxy hung up on them. */
const HUNG_UP = /ERR_EMPTY_RESPONSE|ERR_TUNNEL_CONNECTION_FAILED|fetch failed|Proxy connection/;

/** Why connections were not made. Inside the sandbox, all that shows is that they were not. */
export class Refusals {
  private readonly denials = new Set<string>();
  private readonly failures = new Set<string>();

  /** Of a failure only the code is kept: its message may name addresses that are not the user's to see. */
  note(target: Target, error: NodeJS.ErrnoException, viaUpstream: boolean): void {
    const way = viaUpstream ? " through the session's proxy" : "";
    const code = error.code ? `: ${error.code}` : "";
    const [sentences, sentence] =
      error instanceof EgressDenied
        ? [this.denials, error.message]
        : [this.failures, `Could not connect to ${placeOf(target)}${way}${code}.`];
    if (sentences.size < MAX_SENTENCES) sentences.add(sentence.slice(0, MAX_SENTENCE_CHARS));
  }

  /** Pages fail to reach things all the time, so that is told only where it may explain `error`. */
  take(error = ""): string[] {
    const sentences = [...this.denials, ...(HUNG_UP.test(error) ? this.failures : [])];
    this.denials.clear();
    this.failures.clear();
    return sentences;
  }
}
