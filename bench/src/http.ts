import { Pool } from "undici";

export interface Response {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  bytes: Buffer;
}

export type Send = (
  method: string,
  path: string,
  body?: string | Buffer,
  headers?: Record<string, string>,
) => Promise<Response>;

/** The one client for Onetake and every peer. It is lean, since it shares the cores with them. */
export function httpClient(origin: string, defaults: Record<string, string>): Send {
  const pool = new Pool(origin, { headersTimeout: 0, bodyTimeout: 0 });
  return (method, path, body, headers) =>
    new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let head: Omit<Response, "bytes">;
      pool.dispatch(
        { method, path, body, headers: { ...defaults, ...headers } },
        {
          onRequestStart() {},
          onResponseStart(_, status, headers) {
            head = { status, headers };
          },
          onResponseData: (_, chunk) => void chunks.push(chunk),
          onResponseEnd: () => resolve({ ...head, bytes: Buffer.concat(chunks) }),
          onResponseError: (_, error) => reject(error),
        },
      );
    });
}
