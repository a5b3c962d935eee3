import type { Session } from "node:inspector";
import { constants, createContext } from "node:vm";

export type Globals = Record<string, unknown>;

const NAME = "cells";
/** These mean something only in their own realm, or are constants. */
const NOT_SHARED = /^(globalThis|global|eval|Function|Object|undefined|NaN|Infinity)$/;
/** The classes whose instances come from syntax, or from the engine. */
const MADE_BY_SYNTAX = /^(Array|Function|RegExp|Promise|String|Number|Boolean|BigInt|\w*Error)$/;

/**
 * A global scope for cells alone. Playwright and Node look up `URL` or `process` in theirs, so a
 * cell may declare such a name. It starts with Node's globals, and `instanceof` holds both ways.
 */
export function createRealm(inspector: Session): { globals: Globals; contextId?: number } {
  const outer = globalThis as Globals;
  const globals: Globals = createContext(constants.DONT_CONTEXTIFY, { name: NAME });
  for (const name of Object.getOwnPropertyNames(outer)) {
    if (MADE_BY_SYNTAX.test(name) && name in globals)
      inherit(globals[name] as ObjectConstructor, outer[name] as ObjectConstructor);
    if (NOT_SHARED.test(name)) continue;
    // Node loads much of what is behind its globals at their first use.
    defineDefault(globals, name, () => outer[name]);
  }
  globals.global = globals.globalThis;
  acceptInstances(globals.Object, Object);
  acceptInstances(globals.Function, Function);
  return { globals, contextId: contextIdIn(inspector) };
}

/** A global that reads as `get` says, until a cell declares or assigns it. */
export function defineDefault(globals: Globals, name: string, get: () => unknown): void {
  Object.defineProperty(globals, name, {
    configurable: true,
    get,
    set: (value) => Object.defineProperty(globals, name, { value, writable: true }),
  });
}

function inherit(own: ObjectConstructor, shared: ObjectConstructor): void {
  Object.setPrototypeOf(own.prototype, shared.prototype);
  if (!NOT_SHARED.test(own.name)) own.prototype.constructor = shared;
}

function acceptInstances(own: unknown, shared: unknown): void {
  const isInstance = Function.prototype[Symbol.hasInstance];
  Object.defineProperty(own, Symbol.hasInstance, {
    value(this: unknown, value: unknown) {
      return isInstance.call(this, value) || (this === own && isInstance.call(shared, value));
    },
  });
}

function contextIdIn(inspector: Session): number | undefined {
  let id: number | undefined;
  inspector.on("Runtime.executionContextCreated", ({ params: { context } }) => {
    if (context.name === NAME) id = context.id;
  });
  inspector.post("Runtime.enable");
  inspector.post("Runtime.disable");
  return id;
}
