import type { SavedCookie } from "@onetake/contract";
import type { Protocol } from "devtools-protocol";
import type { Tabs } from "../browser/tabs.ts";

export async function readCookies({ browser, contextId }: Tabs): Promise<SavedCookie[]> {
  const { cookies } = await browser.send("Storage.getCookies", { browserContextId: contextId });
  // A cookie partitioned under an opaque origin is out of every later page's reach.
  return cookies.filter((cookie) => !cookie.partitionKeyOpaque).map(savedFormOf);
}

/**
 * The browser lists and sends cookies by the length of their paths, then by age, which it does not
 * tell. A cookie keeps its number while that fits the list, so that one change rewrites one entry.
 */
export class CookieOrder {
  private known = new Map<string, number | undefined>();

  remember(cookies: SavedCookie[]): void {
    this.known = new Map(cookies.map((cookie) => [identityOf(cookie), cookie.order]));
  }

  /** Takes the cookies as the browser lists them. */
  number(cookies: SavedCookie[]): SavedCookie[] {
    const latest = new Map<number, number>();
    const numbered = cookies.map((cookie) => {
      const least = (latest.get(cookie.path.length) ?? -1) + 1;
      const order = Math.max(least, this.known.get(identityOf(cookie)) ?? 0);
      latest.set(cookie.path.length, order);
      return { ...cookie, order };
    });
    this.remember(numbered);
    return numbered;
  }
}

function identityOf({
  name,
  domain,
  path,
  partitionKey,
  _crHasCrossSiteAncestor,
}: SavedCookie): string {
  return [name, domain, path, partitionKey, _crHasCrossSiteAncestor].join(";");
}

/** Returns those that the browser refused. */
export async function writeCookies(tabs: Tabs, cookies: SavedCookie[]): Promise<SavedCookie[]> {
  if (cookies.length === 0) return [];
  const write = (some: SavedCookie[]): Promise<unknown> =>
    tabs.browser.send("Storage.setCookies", {
      cookies: some.map(paramOf),
      browserContextId: tabs.contextId,
    });
  // Some bad cookies fail the whole command, and others are dropped without a word.
  await write(cookies).catch(() => Promise.allSettled(cookies.map((cookie) => write([cookie]))));
  const spell = ({ name, value }: SavedCookie): string => `${name}=${value}`;
  const held = new Set((await readCookies(tabs)).map(spell));
  const isExpired = ({ expires }: SavedCookie): boolean =>
    expires >= 0 && expires * 1000 <= Date.now();
  return cookies.filter((cookie) => !held.has(spell(cookie)) && !isExpired(cookie));
}

function savedFormOf(cookie: Protocol.Network.Cookie): SavedCookie {
  const { name, value, domain, path, expires, httpOnly, secure, sameSite } = cookie;
  const { partitionKey, priority, sourceScheme, sourcePort } = cookie;
  return {
    name,
    value,
    domain,
    path,
    // Whole seconds come back from a restore unchanged.
    expires: Math.ceil(expires),
    httpOnly,
    secure,
    sameSite,
    partitionKey: partitionKey?.topLevelSite,
    _crHasCrossSiteAncestor: partitionKey?.hasCrossSiteAncestor,
    priority,
    // Localhost may set a secure cookie over plain HTTP, but the browser would not take that back.
    sourceScheme: secure ? "Secure" : sourceScheme,
    sourcePort,
  };
}

function paramOf(cookie: SavedCookie): Protocol.Network.CookieParam {
  const { partitionKey: topLevelSite, _crHasCrossSiteAncestor, order: _, ...plain } = cookie;
  const hasCrossSiteAncestor = _crHasCrossSiteAncestor ?? true;
  return topLevelSite ? { ...plain, partitionKey: { topLevelSite, hasCrossSiteAncestor } } : plain;
}
