import type { HttpRequest, Reply } from "./http.ts";

export async function sendHttp(url: string, request: HttpRequest): Promise<Reply> {
  const response = await fetch(url, request);
  const bytes = new Uint8Array(await response.arrayBuffer());
  return { status: response.status, headers: Object.fromEntries(response.headers), bytes };
}
