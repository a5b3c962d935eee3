import { REDACTED } from "@onetake/script";
import type { Protocol } from "devtools-protocol";
import type { CdpSession } from "../browser/cdp.ts";
import type { Secrets } from "../browser/secrets.ts";
import { isStandIn } from "../state/stand-ins.ts";

const MAX_ENTRIES = 1000;
const MAX_URL_CHARS = 2048;

const USER_INFO = /^(\w+:\/\/)[^/?#]*@/;
const PARAMETER = /([?&;])([^?&;=]*)=([^&]*)/g;
const CREDENTIAL_NAME =
  /token|secret|passw|pwd|credential|signature|session|jwt|assertion|saml|key$|auth(?!or$)|(?:^|[^a-z])(?:pass|pw|pin|otp|sig|sid|code|ticket)(?:$|[^a-z])/i;

/** Headers and bodies are never kept, so no cookie or `Authorization` can be shown. */
export interface NetworkEntry {
  method: string;
  url: string;
  type?: string;
  started_at: string;
  status?: number;
  mime_type?: string;
  duration_ms?: number;
  failure?: string;
}

/** The latest requests of one browser context's pages and workers. */
export class NetworkLog {
  private readonly entries: NetworkEntry[] = [];
  private readonly open = new Map<string, { entry: NetworkEntry; startedSec: number }>();
  private readonly secrets: Secrets;

  constructor(secrets: Secrets) {
    this.secrets = secrets;
  }

  watch(session: CdpSession): void {
    session.on("Network.requestWillBeSent", (event) => this.begin(event));
    session.on("Network.responseReceived", ({ requestId, response }) =>
      this.answer(requestId, response),
    );
    session.on("Network.loadingFinished", (event) => this.end(event));
    session.on("Network.loadingFailed", (event) => this.end(event, event.errorText));
  }

  /** Oldest first. Redacted again, for what has become a secret since. */
  latest(limit: number): NetworkEntry[] {
    return this.entries
      .slice(-limit)
      .map((entry) => ({ ...entry, url: this.secrets.redact(entry.url) }));
  }

  private begin(event: Protocol.Network.RequestWillBeSentEvent): void {
    const { requestId, request, redirectResponse } = event;
    if (redirectResponse) {
      this.answer(requestId, redirectResponse);
      this.end(event);
    }
    if (!/^https?:/.test(request.url) || isStandIn(request.url)) return;
    const entry = {
      method: request.method.slice(0, 32),
      url: this.secrets.redact(withoutCredentials(request.url)).slice(0, MAX_URL_CHARS),
      type: event.type?.toLowerCase(),
      started_at: new Date(event.wallTime * 1000).toISOString(),
    };
    if (this.entries.push(entry) > MAX_ENTRIES) this.entries.shift();
    this.open.set(requestId, { entry, startedSec: event.timestamp });
    // A tab that is closed never ends its requests.
    if (this.open.size > MAX_ENTRIES) this.open.delete(this.open.keys().next().value as string);
  }

  private answer(requestId: string, { status, mimeType }: Protocol.Network.Response): void {
    const request = this.open.get(requestId);
    if (request) Object.assign(request.entry, { status, mime_type: mimeType.slice(0, 128) });
  }

  private end(event: { requestId: string; timestamp: number }, failure?: string): void {
    const request = this.open.get(event.requestId);
    if (!request) return;
    this.open.delete(event.requestId);
    const duration_ms = Math.round((event.timestamp - request.startedSec) * 1000);
    Object.assign(request.entry, { duration_ms, failure });
  }
}

export function withoutCredentials(url: string): string {
  return url
    .replace(USER_INFO, `$1${REDACTED}@`)
    .replace(PARAMETER, (whole, separator, name, value) =>
      [name, ...namesInside(value)].some((each) => CREDENTIAL_NAME.test(each))
        ? `${separator}${name}=${REDACTED}`
        : whole,
    );
}

/** A value may be a URL, with parameters of its own. */
function namesInside(value: string): string[] {
  const parameters = value.split(/[?;]|%(?:25)?(?:3F|26|23)/i).slice(1);
  return parameters.map((parameter) => parameter.split(/=|%(?:25)?3D/i, 1).join(""));
}
