import type { SavedItem } from "@onetake/contract";

/** Begins the names of the localStorage items in which a closing page leaves its sessionStorage. */
export const PARTING_PREFIX = "__onetake_parting_";

export function readItems(request: { names: string[] }): [name: string, value: string | null][] {
  return request.names.map((name) => [name, localStorage.getItem(name)]);
}

/** Reads a whole storage, and takes out the items whose names begin with `take`. */
export function readAllItems(request: {
  storage: "localStorage" | "sessionStorage";
  take: string;
}): { items: SavedItem[]; taken: SavedItem[] } {
  const storage = globalThis[request.storage];
  const items: SavedItem[] = [];
  const taken: SavedItem[] = [];
  // By index, since an item named like a method, such as "key", is no property.
  for (let i = 0; i < storage.length; i++) {
    const name = storage.key(i) as string;
    (name.startsWith(request.take) ? taken : items).push([name, storage.getItem(name) as string]);
  }
  for (const [name] of taken) storage.removeItem(name);
  return { items, taken };
}

export function writeItems(request: { local: SavedItem[]; session: SavedItem[] }): void {
  for (const [name, value] of request.local) localStorage.setItem(name, value);
  for (const [name, value] of request.session) sessionStorage.setItem(name, value);
}

/**
 * Runs at the start of each document. What a page writes as its tab leaves for another site raises
 * no event, and only that tab can read its sessionStorage. So a page that changes it then leaves a
 * copy in localStorage, where the next reader of the origin takes it out.
 */
export function guardPartingWrites(partingName: string): void {
  const snapshot = (): string =>
    JSON.stringify(
      Array.from({ length: sessionStorage.length }, (_, i) => {
        const name = sessionStorage.key(i) as string;
        return [name, sessionStorage.getItem(name)];
      }),
    );
  if (!origin.startsWith("http")) return;
  localStorage.removeItem(partingName);
  addEventListener("pagehide", () => {
    const before = snapshot();
    // Added this late, it follows every listener of the page's own.
    addEventListener("visibilitychange", () => {
      const after = snapshot();
      if (after !== before) localStorage.setItem(partingName, after);
    });
  });
}
