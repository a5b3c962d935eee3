import { onOperation, prototypeWith, serverConnectionOf } from "./access.ts";

interface Dispatcher {
  createProgressController(operation: object, pendingAbort?: Error): object;
}

/** The objects and operations through which code turns on something that listens to the hooks. */
const LISTENER = /tracing|debugger|recorder|pause|pickLocator/i;
const SKIPPED = { run: async (): Promise<void> => {}, abort: async (): Promise<void> => {} };

/**
 * Playwright runs a hook before each operation and one after it, which take a fifth of a quick
 * operation's time. Only tracing and its debugger listen, so they are skipped until code uses either.
 */
export function skipUnheardHooks(playwright: object): void {
  const root = serverConnectionOf(playwright)._dispatcherByGuid.get("") as object;
  const dispatcher = prototypeWith<Dispatcher>(root, "createProgressController");
  const create = dispatcher.createProgressController;
  // An operation asks for three controllers: for the first hook, for itself, and for the second.
  const asked = new WeakMap<object, number>();
  dispatcher.createProgressController = function (operation, pendingAbort) {
    const count = (asked.get(operation) ?? 0) + 1;
    asked.set(operation, count);
    return count === 2 ? create.call(this, operation, pendingAbort) : SKIPPED;
  };
  onOperation(playwright, ({ guid, method = "" }) => {
    if (LISTENER.test(guid) || LISTENER.test(method)) dispatcher.createProgressController = create;
  });
}
