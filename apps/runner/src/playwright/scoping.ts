import { Scope } from "../executor/scope.ts";
import { connectionOf, type Message, prototypeWith } from "./access.ts";

interface Emitter {
  _guid?: string;
  _addListener(event: string, listener: () => void, prepend: boolean): Emitter;
  removeListener(event: string, listener: () => void): void;
}

/** Messages that finish what the browser is waiting on, or undo a call's own set-up. */
const TIDYING_OBJECT = /^(route|webSocketRoute|bindingCall|dialog|localUtils)/i;
const TIDYING_METHOD = /^(__|updateSubscription|setNetworkInterception|resolveLocatorHandler)/;

/** Makes a call's listeners and unfinished operations end with it. */
export function tiePlaywrightToScopes(playwright: object): void {
  const connection = connectionOf(playwright);
  const { onmessage, dispatch } = connection;
  const unfinished = new Map<Message["id"], string>();
  let watched: Scope | undefined;

  const abortUnfinished = (): void => {
    if (watched?.returned && unfinished.size > 0) {
      process.stderr.write(
        `The code returned with ${unfinished.size} of its Playwright operations still running, and they were stopped. Is an await missing?\n`,
      );
    }
    for (const [id, guid] of unfinished)
      onmessage({ guid, method: "__abort__", params: { id, reason: "The call has ended" } });
    unfinished.clear();
  };

  connection.onmessage = (message) => {
    const scope = Scope.owner;
    if (!scope) return onmessage(message);
    if (!TIDYING_OBJECT.test(message.guid) && !TIDYING_METHOD.test(message.method ?? "")) {
      if (scope.ended) return queueMicrotask(() => connection._callbacks.delete(message.id));
      unfinished.set(message.id, message.guid);
      if (watched !== scope) scope.onEnd(abortUnfinished);
      watched = scope;
    }
    // The timers of Playwright's server half are its own.
    Scope.within(undefined, () => onmessage(message));
  };

  connection.dispatch = (message) => {
    unfinished.delete(message.id);
    const reachesUserCode = message.id === undefined && !message.method?.startsWith("__");
    Scope.within(reachesUserCode ? Scope.open : undefined, () =>
      dispatch.call(connection, message),
    );
  };

  const emitter = prototypeWith<Emitter>(playwright, "_addListener");
  const add = emitter._addListener;
  emitter._addListener = function (event, listener, prepend) {
    const added = add.call(this, event, listener, prepend);
    if (this._guid) Scope.owner?.onEnd(() => this.removeListener(event, listener));
    return added;
  };
}
