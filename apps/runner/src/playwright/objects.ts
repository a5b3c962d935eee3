import type { Browser, BrowserContext, Locator, Page, Route } from "playwright-core";
import type { Viewport } from "../browser/target.ts";
import { connectionOf, prototypeWith, serverConnectionOf, serverSide, view } from "./access.ts";

interface Channelled {
  _channel: {
    prependListener(event: string, listener: (params: { page: { _object: Page } }) => void): void;
  };
}

interface Routed {
  _routes: unknown[];
  _webSocketRoutes: unknown[];
  _bindings: Map<string, unknown>;
  _locatorHandlers?: Map<number, { locator: Locator }>;
  _onRoute(route: Route): Promise<void>;
}

interface Exposing {
  _pageBindings: Map<string, { dispose(): Promise<void> }>;
}

interface ServerContext {
  _browserContextId: string;
  fetchRequest: Record<"fetchResponses" | "fetchLog", Map<string, unknown>>;
}

const KEPT_OBJECTS = 100;

export function targetIdOf(page: Page): string {
  return serverSide<{ delegate: { _targetId: string } }>(page).delegate._targetId;
}

export function contextIdOf(context: BrowserContext): string {
  return serverSide<ServerContext>(context)._browserContextId;
}

/** For `page.request` and `route.fetch`, which run in this process. */
export function setRequestProxy(browser: Browser, server: string): void {
  serverSide<{ options: { proxy: object } }>(browser).options.proxy = { server };
}

export function setRequestUserAgent(context: BrowserContext, userAgent: string | undefined): void {
  const request = serverSide<{ _defaultOptions(): object }>(context.request);
  const defaults = Object.getPrototypeOf(request)._defaultOptions;
  request._defaultOptions = () => ({ ...defaults.call(request), ...(userAgent && { userAgent }) });
}

/** Tells `page.viewportSize()` what the supervisor has set. */
export function reportViewport(page: Page, viewport: Viewport): void {
  view<{ _viewportSize: Viewport }>(page)._viewportSize = viewport;
}

export function putPagesFirst(context: BrowserContext, pages: Set<Page>): void {
  const inside = view<{ _pages: Set<Page> }>(context);
  for (const page of inside._pages) pages.add(page);
  inside._pages = pages;
}

export function hideContext(browser: Browser, context: BrowserContext): void {
  view<{ _contexts: Set<BrowserContext> }>(browser)._contexts.delete(context);
}

// These two hear before any public listener, and `removeAllListeners()` does not reach them.

export function onPage(context: BrowserContext, listener: (page: Page) => void): void {
  view<Channelled>(context)._channel.prependListener("page", ({ page }) => listener(page._object));
}

export function onCloseOrCrash(page: Page, listener: () => void): void {
  for (const event of ["close", "crash"])
    view<Channelled>(page)._channel.prependListener(event, listener);
}

export function isPlaywrightObject(value: object): boolean {
  return "_apiName" in value || ("_guid" in value && "_connection" in value);
}

export function awaitsGoto(browser: Browser): boolean {
  return [...connectionOf(browser)._callbacks.values()].some(({ method }) => method === "goto");
}

/** For `recordVideo`. Playwright otherwise looks only for a copy that it has downloaded. */
export function setFfmpeg(path: string): void {
  const { registry } = require("playwright-core/lib/coreBundle").registry;
  registry.findExecutable("ffmpeg").executablePathOrDie = () => path;
}

const guarded = new WeakSet<Routed>();

/** A request whose route handler throws fails at once, where it would otherwise hang. */
export function abortRoutesThatThrow(target: Page | BrowserContext): void {
  const prototype = prototypeWith<Routed>(target, "_onRoute");
  if (guarded.has(prototype)) return;
  guarded.add(prototype);
  const onRoute = prototype._onRoute;
  prototype._onRoute = function (route) {
    return onRoute.call(this, route).catch((error) => {
      route.abort().catch(() => {});
      throw error;
    });
  };
}

/** Nothing here is awaited: a busy page would hold the answer up, and commands keep their order. */
export function dropHandlersAndBodies(context: BrowserContext): void {
  const ignore = (): void => {};
  for (const target of [context, ...context.pages()]) {
    const routed = view<Routed>(target);
    routed._webSocketRoutes.length = 0;
    if (routed._routes.length > 0) target.unrouteAll({ behavior: "ignoreErrors" }).catch(ignore);
    for (const { locator } of routed._locatorHandlers?.values() ?? [])
      locator.page().removeLocatorHandler(locator).catch(ignore);
    for (const name of routed._bindings.keys())
      serverSide<Exposing>(target)._pageBindings.get(name)?.dispose().catch(ignore);
    routed._bindings.clear();
  }
  const { fetchRequest } = serverSide<ServerContext>(context);
  fetchRequest.fetchResponses.clear();
  fetchRequest.fetchLog.clear();
}

/** Playwright keeps 10,000 or more of each for as long as their page lives, in case code wants them. */
export function forgetOldObjects(browser: Browser): void {
  const server = serverConnectionOf(browser);
  for (const kind of ["Response", "Request", "JSHandle", "ElementHandle"]) {
    const guids = server._dispatchersByBucket.get(kind) ?? new Set();
    for (const guid of guids) {
      if (guids.size <= KEPT_OBJECTS) break;
      server._dispatcherByGuid.get(guid)?._dispose("gc");
    }
  }
}
