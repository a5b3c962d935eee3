import { type Redactor, redact, redactor } from "@onetake/script";
import type { Tab } from "./target.ts";

/** Bounds the secrets of earlier calls. Those of the latest are all kept. */
const MAX_EARLIER_CHARS = 16 * 1024;

/** What one call types, a later one may send, and a later one still may be shown. */
export class Secrets {
  private newestFirst: string[] = [];
  private hide: Redactor = (text) => text;
  private foundByTab = new WeakMap<Tab, { url: string; found: string[] }>();

  get all(): string[] {
    return this.newestFirst;
  }

  keep(secrets: string[]): void {
    let spareChars = MAX_EARLIER_CHARS;
    const earlier = this.newestFirst.filter(({ length }) => {
      if (length > spareChars) return false;
      spareChars -= length;
      return true;
    });
    this.newestFirst = [...new Set([...secrets, ...earlier])];
    this.hide = redactor(this.newestFirst);
    this.foundByTab = new WeakMap();
  }

  redact(text: string): string {
    return this.hide(text);
  }

  /** Sorted, so that typing one again changes nothing that is saved. */
  inUrlOf(tab: Tab): string[] {
    const { url } = tab;
    const known = this.foundByTab.get(tab);
    if (known?.url === url) return known.found;
    const found = this.hide(url) === url ? [] : foundIn(url, this.newestFirst).sort();
    this.foundByTab.set(tab, { url, found });
    return found;
  }
}

/** By halves, since each look decodes the whole text. */
function foundIn(text: string, secrets: string[]): string[] {
  if (redact(text, secrets) === text) return [];
  if (secrets.length === 1) return [...secrets];
  const half = secrets.length >> 1;
  return [...foundIn(text, secrets.slice(0, half)), ...foundIn(text, secrets.slice(half))];
}
