import { AsyncLocalStorage } from "node:async_hooks";
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers";
import timerPromises from "node:timers/promises";

const { setImmediate } = timers;
const storage = new AsyncLocalStorage<Scope | undefined>();

/** One attempt of an execute call, and all that its code sets going. None of that outlives it. */
export class Scope {
  /** The scope that is open. Calls on one executor run one at a time. */
  static open: Scope | undefined;
  ended = false;
  /** Its code came to its end, and did not throw. */
  returned = false;
  private readonly cleanUps: (() => void)[] = [];

  /** The scope whose code is running now, which may have ended. */
  static get owner(): Scope | undefined {
    return storage.getStore();
  }

  /** Playwright captures a stack for each operation, so `code` gets one with none of our frames. */
  static around<T>(code: () => Promise<T>): Promise<T> {
    const scope = new Scope();
    Scope.open = scope;
    return new Promise((resolve, reject) => {
      // A stray rejection is noticed only once the microtasks have run.
      const endThen = (settle: () => void): void =>
        void setImmediate(() => {
          try {
            scope.end();
            settle();
          } catch (error) {
            reject(error);
          }
        });
      storage
        .run(scope, () => Promise.resolve().then(code))
        .then(
          (result) => {
            scope.returned = true;
            endThen(() => resolve(result));
          },
          (error) => endThen(() => reject(error)),
        );
    });
  }

  static within<T>(scope: Scope | undefined, work: () => T): T {
    return storage.run(scope, work);
  }

  onEnd(cleanUp: () => void): void {
    if (this.ended) cleanUp();
    else this.cleanUps.push(cleanUp);
  }

  private end(): void {
    this.ended = true;
    Scope.open = undefined;
    for (const cleanUp of this.cleanUps.splice(0)) cleanUp();
  }
}

/** Code of a call that has ended gets no further than this. */
export function unlessEnded<T>(proceed: () => T): T | Promise<never> {
  return Scope.owner?.ended ? new Promise(() => {}) : proceed();
}

/** The same function, with its name and its promisified form, and `after` for what it returns. */
function observed<F extends (...args: never[]) => unknown>(
  original: F,
  after: (made: ReturnType<F>) => unknown,
): F {
  return new Proxy(original, {
    apply: (target, self, args) => after(Reflect.apply(target, self, args)),
  });
}

/** Makes the timers of a call, and its listeners on `process`, end with it. */
export function tieNodeToScopes(): void {
  process.on("newListener", (event, listener) =>
    Scope.owner?.onEnd(() => process.off(event, listener)),
  );
  const clearAtEnd = (timer: NodeJS.Timeout): NodeJS.Timeout => {
    Scope.owner?.onEnd(() => clearTimeout(timer));
    return timer;
  };
  const scoped = {
    setTimeout: observed(timers.setTimeout, clearAtEnd),
    setInterval: observed(timers.setInterval, clearAtEnd),
    setImmediate: observed(timers.setImmediate, (immediate) => {
      if (Scope.owner?.ended) clearImmediate(immediate);
      return immediate;
    }),
  };
  Object.assign(globalThis, scoped);
  Object.assign(timers, scoped);
  Object.assign(timerPromises, {
    setTimeout: observed(timerPromises.setTimeout, (elapsed) =>
      elapsed.then((value) => unlessEnded(() => value)),
    ),
  });
  syncBuiltinESMExports();
}
