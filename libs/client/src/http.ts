export interface HttpRequest {
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array<ArrayBuffer>;
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  /** By their names in lower case. */
  headers: Record<string, string | string[] | undefined>;
  bytes: Uint8Array<ArrayBuffer>;
}

/** The `code` of the error for a server that did not accept the connection in time. */
export const CONNECT_TIMEOUT = "CONNECT_TIMEOUT";
