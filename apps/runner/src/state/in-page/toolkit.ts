import { decodeValue, type Encoded, encodeValue, VIEW_KINDS } from "./values.ts";

/** The second argument of every function that is run in a page. */
export interface Toolkit {
  encode(value: unknown): Encoded;
  decode(encoded: unknown): unknown;
  settled<Result>(request: IDBRequest<Result>): Promise<Result>;
}

function settled<Result>(request: IDBRequest<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

export const TOOLKIT_SOURCE = `((kinds, encode, decode) => ({
  encode: (value) => encode(value, kinds),
  decode: (encoded) => decode(encoded, kinds),
  settled: ${settled},
}))(${JSON.stringify(VIEW_KINDS)}, ${encodeValue}, ${decodeValue})`;
