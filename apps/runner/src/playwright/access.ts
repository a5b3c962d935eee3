// This folder holds all that is used of Playwright beyond its public API. Its version is pinned for that.

export interface Message {
  id?: string | number;
  guid: string;
  method?: string;
  params?: unknown;
}

interface ClientConnection {
  onmessage(message: Message): void;
  dispatch(message: Message): void;
  toImpl(object: unknown): unknown;
  _callbacks: Map<Message["id"], { method: string }>;
}

interface ServerConnection {
  _dispatchersByBucket: Map<string, Set<string>>;
  _dispatcherByGuid: Map<string, { _dispose(reason: "gc"): void }>;
}

export const view = <T>(object: unknown): T => object as T;
export const connectionOf = (object: unknown): ClientConnection =>
  view<{ _connection: ClientConnection }>(object)._connection;
export const serverSide = <T>(object: unknown): T => connectionOf(object).toImpl(object) as T;

export function serverConnectionOf(object: unknown): ServerConnection {
  const connection = connectionOf(object);
  return connection.toImpl(connection) as ServerConnection;
}

export function prototypeWith<T>(object: object, method: keyof T & string): T {
  const prototype = Object.getPrototypeOf(object);
  return Object.hasOwn(prototype, method) ? prototype : prototypeWith<T>(prototype, method);
}

export function onOperation(playwright: object, listener: (message: Message) => void): void {
  const connection = connectionOf(playwright);
  const { onmessage } = connection;
  connection.onmessage = (message) => {
    listener(message);
    onmessage(message);
  };
}
