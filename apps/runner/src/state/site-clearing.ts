import type { CdpSession } from "../browser/cdp.ts";

/** The browser obeys the header only from these. */
const TRUSTED_URL = /^(https:|http:\/\/(([^/]+\.)?localhost|127(\.\d+){3}|\[::1\])[:/])/;
/** A request that a cache answers, or that fails, never gets its headers. */
const MAX_UNPAIRED = 1000;

/** Of one request and its redirects. URLs and headers come in separate events, each in its order. */
interface Hops {
  urls: string[];
  clearings: boolean[];
}

/** Calls back when a response, or a redirect, tells the browser to empty its origin's storage. */
export function onStorageClearing(session: CdpSession, listener: (origin: string) => void): void {
  const unpaired = new Map<string, Hops>();
  const note = (requestId: string, add: (hops: Hops) => void): void => {
    const hops = unpaired.get(requestId) ?? { urls: [], clearings: [] };
    add(hops);
    if (hops.urls.length > 0 && hops.clearings.length > 0) {
      const url = hops.urls.shift() as string;
      if (hops.clearings.shift() && TRUSTED_URL.test(url)) listener(new URL(url).origin);
    }
    if (hops.urls.length + hops.clearings.length > 0) unpaired.set(requestId, hops);
    else unpaired.delete(requestId);
    if (unpaired.size > MAX_UNPAIRED) unpaired.delete(unpaired.keys().next().value as string);
  };

  session.on("Network.requestWillBeSent", (event) =>
    note(event.requestId, ({ urls }) => {
      if (event.redirectResponse && !event.redirectHasExtraInfo) urls.pop();
      // A data: URL may be huge, and has no headers.
      if (event.request.url.startsWith("http")) urls.push(event.request.url);
    }),
  );
  session.on("Network.responseReceivedExtraInfo", ({ requestId, headers }) =>
    note(requestId, ({ clearings }) => clearings.push(Object.entries(headers).some(clearsStorage))),
  );
}

function clearsStorage([name, value]: [string, string]): boolean {
  return name.toLowerCase() === "clear-site-data" && /"(storage|\*)"/.test(value);
}
