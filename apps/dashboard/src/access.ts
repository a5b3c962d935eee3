import { Client, RequestError } from "@onetake/client";

const STORAGE_KEY = "onetake.key";

/** What a key opens. The one key of `onetake dev` opens both. */
export interface Access {
  client: Client;
  tenant: boolean;
  admin: boolean;
}

export function hasKeyInLink(): boolean {
  return location.hash.startsWith("#key=");
}

/** The key of a `#key=…` link, which is then wiped from the address bar, or this tab's last. */
export function rememberedKey(): string | null {
  if (!hasKeyInLink()) return sessionStorage.getItem(STORAGE_KEY);
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  history.replaceState(null, "", location.pathname);
  return key;
}

export function forgetKey(): void {
  sessionStorage.removeItem(STORAGE_KEY);
}

export async function signIn(apiKey: string): Promise<Access> {
  const client = new Client({ url: new URL(".", location.href).href, apiKey });
  const [tenant, admin] = await Promise.all([
    isAllowed(client.sessions.list({ limit: 1 })),
    isAllowed(client.workers()),
  ]);
  if (!tenant && !admin) throw new Error("That key is not valid here.");
  sessionStorage.setItem(STORAGE_KEY, apiKey);
  return { client, tenant, admin };
}

async function isAllowed(request: Promise<unknown>): Promise<boolean> {
  try {
    await request;
    return true;
  } catch (error) {
    if (error instanceof RequestError && error.code === "unauthorized") return false;
    throw error;
  }
}
