import type { CdpSession } from "../browser/cdp.ts";
import { TOOLKIT_SOURCE, type Toolkit } from "./in-page/toolkit.ts";

export const WORLD_NAME = "onetake-storage";

/** A frame in which an origin's storage can be reached, in a world that the page cannot alter. */
export class StorageFrame {
  readonly session: CdpSession;
  readonly origin: string;
  private readonly contextId: number;

  private constructor(session: CdpSession, origin: string, contextId: number) {
    this.session = session;
    this.origin = origin;
    this.contextId = contextId;
  }

  static async enter(session: CdpSession, frameId: string, origin: string): Promise<StorageFrame> {
    const params = { frameId, worldName: WORLD_NAME };
    const { executionContextId } = await session.send("Page.createIsolatedWorld", params);
    return new StorageFrame(session, origin, executionContextId);
  }

  /** Values cross as JSON text, which keeps lone surrogates. Rejects if the frame has moved on. */
  async run<Request, Result>(
    task: (request: Request, toolkit: Toolkit) => Result,
    request: Request,
  ): Promise<Awaited<Result>> {
    const { result, exceptionDetails } = await this.session.send("Runtime.callFunctionOn", {
      functionDeclaration: `async (expected, request) => {
        if (origin !== expected) throw new Error("The browser cannot show this origin");
        return JSON.stringify(await (${task})(JSON.parse(request), ${TOOLKIT_SOURCE}) ?? null);
      }`,
      arguments: [{ value: this.origin }, { value: JSON.stringify(request) }],
      executionContextId: this.contextId,
      awaitPromise: true,
      silent: true,
    });
    if (!exceptionDetails) return JSON.parse(result.value);
    throw new Error((result.description ?? exceptionDetails.text).split("\n", 1)[0]);
  }

  /** Only a write would tell a script this, and would then be taken for a change. */
  async nextKey(databaseName: string, objectStoreName: string): Promise<number> {
    const params = { storageKey: storageKeyOf(this.origin), databaseName, objectStoreName };
    return (await this.session.send("IndexedDB.getMetadata", params)).keyGeneratorValue;
  }
}

export function storageKeyOf(origin: string): string {
  return `${origin}/`;
}
