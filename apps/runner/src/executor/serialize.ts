import { types } from "node:util";
import { isPlaywrightObject } from "../playwright/objects.ts";
import { CallFailure } from "./call-failure.ts";
import { describeThrown, isError } from "./thrown.ts";

const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;
const MAX_PATH_CHARS = 500;

/** A result as JSON. Whatever JSON would silently lose is either given a form or refused. */
export function serialize(result: unknown, maxBytes: number): Buffer {
  const walk = new Walk(maxBytes);
  let json: string;
  try {
    json = JSON.stringify(walk.plain(result) ?? null);
  } catch (error) {
    if (error instanceof CallFailure) throw error;
    throw walk.refusal(`could not be read (${describeThrown(error).failure.error})`);
  }
  const bytes = Buffer.from(json);
  if (bytes.length > maxBytes) throw tooLarge(maxBytes);
  return bytes;
}

function tooLarge(maxBytes: number): CallFailure {
  return new CallFailure({
    error: `The result is over the limit of ${maxBytes} bytes as JSON.`,
    error_code: "result_too_large",
    dispatched: "yes",
    hint: "Return less, or write it to a file in the working folder.",
  });
}

class Walk {
  private readonly maxBytes: number;
  private readonly path: (string | number)[] = [];
  private readonly ancestors = new Set<object>();
  /** Never more than the JSON will take, so that a huge result is refused before it is built. */
  private bytes = 0;

  constructor(maxBytes: number) {
    this.maxBytes = maxBytes;
  }

  plain(value: unknown): unknown {
    switch (typeof value) {
      case "undefined":
        return value;
      case "string":
        this.spend(value.length + 2);
        return value;
      case "number":
      case "boolean":
        if (!Number.isFinite(Number(value))) throw this.refusal(`is ${value}`);
        this.spend(1);
        return value;
      case "object":
        this.spend(2);
        return value && this.object(value);
      default:
        throw this.refusal(`is a ${typeof value === "bigint" ? "BigInt" : typeof value}`);
    }
  }

  refusal(what: string, hint?: string): CallFailure {
    const path = this.path
      .map((key) => (IDENTIFIER.test(String(key)) ? `.${key}` : `[${JSON.stringify(key)}]`))
      .join("")
      .slice(0, MAX_PATH_CHARS);
    return new CallFailure({
      error: `The result cannot be sent as JSON: result${path} ${what}.`,
      error_code: "result_not_serializable",
      dispatched: "yes",
      hint,
    });
  }

  private object(value: object): unknown {
    if (this.ancestors.has(value)) throw this.refusal("closes a cycle");
    this.ancestors.add(value);
    const form = this.formOf(value);
    let plain: unknown;
    if (form !== value) plain = this.plain(form);
    else plain = Array.isArray(value) ? this.items(value) : this.members(value);
    this.ancestors.delete(value);
    return plain;
  }

  private items(list: unknown[]): unknown[] {
    this.spend(list.length - 1);
    return list.map((item, index) => this.at(index, item));
  }

  private members(object: object): object {
    // A copy keeps the object's shape, which V8 builds and writes fastest, and reads each getter once.
    const members: Record<string, unknown> = { ...object };
    for (const key of Object.keys(members)) {
      const member = members[key];
      if (member !== undefined) this.spend(key.length + 3);
      const plain = this.at(key, member);
      if (plain !== member) members[key] = plain;
    }
    return members;
  }

  private at(key: string | number, value: unknown): unknown {
    this.path.push(key);
    const plain = this.plain(value);
    this.path.pop();
    return plain;
  }

  /** What stands for an object in JSON, which for a plain one is itself. */
  private formOf(value: object): unknown {
    if (Array.isArray(value)) return value;
    const toJSON = (value as { toJSON?: unknown }).toJSON;
    const prototype = Object.getPrototypeOf(value);
    // A cell's objects have the `Object.prototype` of another realm.
    if (prototype === null || Object.getPrototypeOf(prototype) === null)
      return typeof toJSON === "function" ? toJSON.call(value) : value;

    const kind = String(value.constructor?.name).replace(/^_|\d+$/g, "");
    if (isPlaywrightObject(value))
      throw this.refusal(`is a Playwright ${kind}`, "Return data that you read from it.");
    if (types.isPromise(value)) throw this.refusal("is a promise", "Await it first.");
    if (types.isDate(value) && Number.isNaN(value.getTime()))
      throw this.refusal("is an invalid Date");
    if (types.isAnyArrayBuffer(value)) return this.binary(Buffer.from(value));
    if (types.isUint8Array(value) || types.isDataView(value))
      return this.binary(Buffer.from(value.buffer, value.byteOffset, value.byteLength));
    if (isError(value)) {
      const { name, message, cause, errors } = value as AggregateError;
      const own = { name, message, stack: describeThrown(value).stack, cause, errors };
      return Object.assign(own, value);
    }
    if (types.isRegExp(value)) return String(value);
    if (types.isBoxedPrimitive(value)) return value.valueOf();
    if (typeof toJSON === "function") return toJSON.call(value);
    if (Symbol.iterator in value) return this.collect(value as Iterable<unknown>);
    if (Object.keys(value).length === 0) throw this.refusal(`is a ${kind}, with no data to show`);
    return value;
  }

  private binary(bytes: Buffer): object {
    if (bytes.length > this.maxBytes) throw tooLarge(this.maxBytes);
    return { type: "Buffer", base64: bytes.toString("base64") };
  }

  private collect(iterable: Iterable<unknown>): unknown[] {
    const items: unknown[] = [];
    for (const item of iterable) if (items.push(item) > this.maxBytes / 2) break;
    return items;
  }

  private spend(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes > this.maxBytes) throw tooLarge(this.maxBytes);
  }
}
