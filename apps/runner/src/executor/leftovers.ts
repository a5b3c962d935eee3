import { isBuiltin } from "node:module";
import type { Page } from "playwright-core";

/** Modules through which code can leave nothing that is not looked for here or by the supervisor. */
const HARMLESS_MODULE =
  /^(node:)?(assert|buffer|crypto|events|fs|os|path|querystring|stream|string_decoder|timers|url|util|zlib)(\/|$)/;
/** From a global to its members, and from a class to its prototype. */
const DEPTH = 3;

/** Properties as one flat list: each key, then its value or its getter. */
function propertiesOf(object: object): unknown[] {
  const properties: unknown[] = [Object.getPrototypeOf(object), Object.isExtensible(object)];
  for (const key of Reflect.ownKeys(object)) {
    const property = Object.getOwnPropertyDescriptor(object, key);
    properties.push(key, property?.get ?? property?.value);
  }
  return properties;
}

function isObject(value: unknown): value is object {
  return typeof value === "function" || (typeof value === "object" && value !== null);
}

/** Tells whether a throwaway call has marked this process in a way that the next could notice. */
export class Leftovers {
  /** It may have started processes, threads or servers, which only a new sandbox is sure to be rid of. */
  beyondCleaning = false;
  private readonly known = new Map<object, unknown[]>();
  private readonly probes: (() => unknown)[] = [];
  private probed = "";

  constructor(page: Page) {
    // Node defines many globals at their first use, which would look like a change.
    const values = Object.getOwnPropertyNames(globalThis).map((name) =>
      Reflect.get(globalThis, name),
    );
    const browser = page.context().browser();
    const { keyboard, mouse, request, clock } = page;
    const samples = [page, page.mainFrame(), page.locator("*"), page.context(), browser];
    this.remember(globalThis, 1);
    this.remember(process, 1);
    this.remember(process.env, 1);
    this.remember(console, 1);
    for (const value of values) this.remember(value, DEPTH);
    for (const sample of [...samples, keyboard, mouse, request, clock, [].values()]) {
      for (let up = Object.getPrototypeOf(sample); up; up = Object.getPrototypeOf(up))
        this.remember(up, 1);
    }
    this.probes.push(
      () => [process.stdout.write, process.stderr.write].map(String),
      () => process.eventNames().map((name) => process.listenerCount(name)),
      () => Object.keys(browser ?? {}),
    );
    this.probed = this.probe();
  }

  get found(): boolean {
    for (const [object, before] of this.known) {
      const now = propertiesOf(object);
      if (now.length !== before.length || now.some((it, i) => !Object.is(it, before[i])))
        return true;
    }
    return this.probe() !== this.probed;
  }

  noteImport(specifier: string, exports: unknown): void {
    if (!isBuiltin(specifier) || !HARMLESS_MODULE.test(specifier)) this.beyondCleaning = true;
    else this.remember(exports, DEPTH);
  }

  private probe(): string {
    return JSON.stringify(this.probes.map((probe) => probe()));
  }

  private remember(value: unknown, depth: number): void {
    if (depth === 0 || !isObject(value) || this.known.has(value)) return;
    this.known.set(value, propertiesOf(value));
    for (const [key, member] of Object.entries(Object.getOwnPropertyDescriptors(value))) {
      // A method's own properties are not worth the time that checking them would take.
      if (key === "prototype" || /^[A-Z]/.test(key)) this.remember(member.value, depth - 1);
    }
  }
}
