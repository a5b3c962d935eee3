// Each function in this folder is sent to a page as text, so it can use only its own arguments.
// Values are spelled as in Playwright's `storageState`, with more forms for what that would lose.

declare global {
  interface Uint8Array {
    toBase64(): string;
  }
  interface Uint8ArrayConstructor {
    fromBase64(text: string): Uint8Array<ArrayBuffer>;
  }
}

export const VIEW_KINDS: Record<string, string> = {
  Int8Array: "i8",
  Uint8Array: "ui8",
  Uint8ClampedArray: "ui8c",
  Int16Array: "i16",
  Uint16Array: "ui16",
  Int32Array: "i32",
  Uint32Array: "ui32",
  Float16Array: "f16",
  Float32Array: "f32",
  Float64Array: "f64",
  BigInt64Array: "bi64",
  BigUint64Array: "bui64",
};

export interface Encoded {
  encoded: unknown;
  /** The value is JSON as it stands, and needs no encoding. */
  plain: boolean;
  /** `encoded` is complete once each of these has been called and has finished. */
  blobs: { size: number; read(): Promise<void> }[];
  /** The class of something in it that cannot be exported. */
  unkeepable?: string;
}

export function encodeValue(root: unknown, viewKinds: typeof VIEW_KINDS): Encoded {
  const result: Encoded = { encoded: undefined, plain: true, blobs: [] };
  const ids = new Map<object, number>();
  const base64 = ({ buffer, byteOffset, byteLength }: ArrayBufferView): string =>
    new Uint8Array(buffer, byteOffset, byteLength).toBase64();

  const leaf = (value: object): unknown => {
    if (value instanceof Date) return { d: value.toJSON() };
    if (value instanceof RegExp) return { r: { p: value.source, f: value.flags } };
    if (value instanceof ArrayBuffer) return { ab: { b: base64(new Uint8Array(value)) } };
    if (value instanceof DataView) return { dv: { b: base64(value) } };
    if (ArrayBuffer.isView(value)) {
      return { ta: { b: base64(value), k: viewKinds[value.constructor.name] } };
    }
    if (value instanceof Error && !("cause" in value)) {
      return { e: { n: value.name, m: value.message, s: value.stack } };
    }
    if (value instanceof Blob) {
      const file = value instanceof File && { n: value.name, m: value.lastModified };
      const blob = { b: "", t: value.type, ...file };
      const read = async (): Promise<void> => {
        blob.b = base64(new Uint8Array(await value.arrayBuffer()));
      };
      result.blobs.push({ size: value.size, read });
      return { blob };
    }
    if (typeof value.valueOf() !== "object") return { box: encode(value.valueOf()) };
    result.unkeepable ??= value.constructor.name;
    return null;
  };

  const container = (value: object): unknown => {
    const isObject = Object.getPrototypeOf(value) === Object.prototype;
    const isArray = Array.isArray(value);
    const isCollection = value instanceof Map || value instanceof Set;
    if (!isObject && !isArray) result.plain = false;
    if (!isObject && !isArray && !isCollection) return leaf(value);
    ids.set(value, ids.size + 1);
    if (value instanceof Map) return ["m", ...[...value].flat().map(encode)];
    if (value instanceof Set) return ["s", ...[...value].map(encode)];
    const fields = (): unknown[] => Object.entries(value).flat().map(encode);
    if (!isArray) return ["o", ...fields()];
    const keys = Object.keys(value);
    const regular = keys.length === value.length && keys.every((key, i) => key === `${i}`);
    if (regular) return ["a", ...value.map(encode)];
    result.plain = false;
    return ["x", value.length, ...fields()];
  };

  const encode = (value: unknown): unknown => {
    if (typeof value === "string" || typeof value === "boolean") return value;
    if (Number.isFinite(value) && !Object.is(value, -0)) return value;
    if (value === null) return { v: "null" };
    if (typeof value === "object" && !ids.has(value)) return container(value);
    result.plain = false;
    if (typeof value === "object") return { ref: ids.get(value) };
    if (typeof value === "bigint") return { bi: `${value}` };
    return { v: Object.is(value, -0) ? "-0" : `${value}` };
  };

  result.encoded = encode(root);
  return result;
}

interface Spelling {
  v: string;
  ref: number;
  d: string | null;
  bi: string;
  r: { p: string; f: string };
  e: { n: string; m: string; s: string };
  ab: { b: string };
  dv: { b: string };
  ta: { b: string; k: string };
  blob: { b: string; t: string; n?: string; m?: number };
  box: unknown;
  // Earlier releases of Playwright spell arrays and objects so.
  id: number;
  a: unknown[];
  o: { k: string; v: unknown }[];
}

export function decodeValue(root: unknown, viewKinds: typeof VIEW_KINDS): unknown {
  const containers = new Map<number, unknown>();
  const bytes = ({ b }: { b: string }): ArrayBuffer => Uint8Array.fromBase64(b).buffer;
  const viewClass = (kind: string): (new (buffer: ArrayBuffer) => object) =>
    Reflect.get(globalThis, Object.keys(viewKinds).find((name) => viewKinds[name] === kind) ?? "");

  const pairs = (flat: unknown[], put: (key: unknown, value: unknown) => unknown): void => {
    for (let i = 0; i < flat.length; i += 2) put(decode(flat[i]), decode(flat[i + 1]));
  };

  const container = ([tag, ...rest]: unknown[], id = containers.size + 1): unknown => {
    const made = { m: new Map(), s: new Set(), a: [], o: {}, x: [] }[tag as string];
    if (!made) throw new Error(`A record holds a value of the unknown kind ${tag}`);
    containers.set(id, made);
    if (made instanceof Map) pairs(rest, (key, value) => made.set(key, value));
    else if (made instanceof Set) for (const item of rest) made.add(decode(item));
    else if (tag === "a") for (const item of rest) (made as unknown[]).push(decode(item));
    else {
      if (tag === "x") (made as unknown[]).length = rest.shift() as number;
      // Defined and not assigned, since a key may be `__proto__`.
      pairs(rest, (key, value) =>
        Object.defineProperty(made, key as string, { value, enumerable: true }),
      );
    }
    return made;
  };

  const decode = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return container(value);
    const { v, ref, d, bi, r, e, ab, dv, ta, blob, box, id, a, o } = value as Partial<Spelling>;
    if (v === "undefined") return undefined;
    if (v) return v === "null" ? null : Number(v);
    if (ref) return containers.get(ref);
    if (d !== undefined) return new Date(d ?? Number.NaN);
    if (bi) return BigInt(bi);
    if (r) return new RegExp(r.p, r.f);
    if (e) return Object.assign(new Error(e.m), { name: e.n, stack: e.s });
    if (ab) return bytes(ab);
    if (dv) return new DataView(bytes(dv));
    if (ta) return new (viewClass(ta.k))(bytes(ta));
    if (blob?.n !== undefined) {
      return new File([bytes(blob)], blob.n, { type: blob.t, lastModified: blob.m });
    }
    if (blob) return new Blob([bytes(blob)], { type: blob.t });
    if (box !== undefined) return Object(decode(box));
    if (a) return container(["a", ...a], id);
    if (o) return container(["o", ...o.flatMap(({ k, v }) => [k, v])], id);
    throw new Error(`A record holds a value of the unknown kind ${Object.keys(value)}`);
  };

  return decode(root);
}
