import { Refusal } from "@onetake/contract";
import { StoreUnavailable } from "@onetake/store";
import Fastify, { type FastifyBaseLogger, type FastifyInstance, LogController } from "fastify";
import { type ApiKey, Keyring } from "./auth.ts";
import type { ApiContext } from "./context.ts";
import { sendError } from "./errors.ts";
import { parseJson } from "./input.ts";
import { openApiRoute } from "./openapi.ts";
import { callRoutes } from "./routes/calls.ts";
import { fileRoutes } from "./routes/files.ts";
import { liveRoutes } from "./routes/live.ts";
import { adminRoutes, probeRoutes } from "./routes/operations.ts";
import { pages } from "./routes/pages.ts";
import { sessionRoutes } from "./routes/sessions.ts";
import { submitRoutes } from "./routes/submit.ts";

/** Longer than any load balancer's idle time, so that it never reuses a socket that we are closing. */
const KEEP_ALIVE_MS = 650_000;
const REQUEST_TIMEOUT_MS = 600_000;
/** Long enough that an overlong name gets its own refusal, not "no such route". */
const MAX_PARAM_CHARS = 16_384;

export interface ServerOptions {
  apiKeys: ApiKey[];
  adminKey?: string;
  version: string;
  log: FastifyBaseLogger;
}

export function buildServer(
  context: ApiContext,
  { apiKeys, adminKey, version, log }: ServerOptions,
): FastifyInstance {
  const app = Fastify({
    loggerInstance: log,
    childLoggerFactory: (logger) => logger,
    logController: new LogController({ disableRequestLogging: true }),
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    routerOptions: { maxParamLength: MAX_PARAM_CHARS },
    frameworkErrors: sendError,
  });
  app.setErrorHandler(sendError);
  app.setNotFoundHandler((request, reply) => sendError(new Refusal("not_found"), request, reply));
  app.decorateRequest("tenant", "");

  // Whatever the content type: `curl -d` sends JSON as a form, and only a header can authorise.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, async (_: unknown, body: Buffer) =>
    parseJson(body),
  );

  function behind(
    keyring: Keyring,
    ...routes: ((scope: FastifyInstance, context: ApiContext) => void)[]
  ): void {
    app.register(async (scope) => {
      scope.addHook("onRequest", (request, _reply, done) => {
        request.tenant = keyring.tenantOf(request);
        done(context.store.health.isVerified ? undefined : new StoreUnavailable(false));
      });
      for (const add of routes) add(scope, context);
    });
  }

  const tenants = new Keyring(apiKeys);
  openApiRoute(app, version);
  behind(tenants, submitRoutes, callRoutes, sessionRoutes, liveRoutes);
  behind(tenants, fileRoutes);
  behind(new Keyring(adminKey ? [{ tenant: "", key: adminKey }] : []), adminRoutes);
  app.register(async (scope) => probeRoutes(scope, context));
  app.register(pages);
  return app;
}
