import {
  canonicalSessionName,
  DEFAULT_NAMED_SESSION_TIMEOUT_SEC,
  DEFAULT_UNNAMED_SESSION_TIMEOUT_SEC,
  DEFAULT_VIEWPORT,
  Refusal,
  type Session,
  session,
  sessionOptions,
  sessionsQuery,
  storageState,
  storageStateOfParts,
} from "@onetake/contract";
import { fingerprint } from "@onetake/idempotency";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import type { ApiContext } from "../context.ts";
import { idempotencyKeyOf, param, parse } from "../input.ts";
import { documented } from "../openapi.ts";
import { sendPage } from "../pagination.ts";
import { findSession, stateParts } from "../session-input.ts";
import { claimRefusal } from "../submission.ts";

const TAG_PARAMETER = /^tags\[(.+)\]$/s;

export function sessionRoutes(app: FastifyInstance, context: ApiContext): void {
  const { store, limits, transport } = context;

  async function create(
    request: FastifyRequest,
    reply: FastifyReply,
    options: z.output<typeof sessionOptions>,
  ): Promise<Session> {
    const {
      name,
      tags,
      on_restart,
      sleep_after_seconds,
      headless: _,
      stealth: __,
      storage_state,
      ...rest
    } = options;
    const defaultTimeout =
      name === undefined ? DEFAULT_UNNAMED_SESSION_TIMEOUT_SEC : DEFAULT_NAMED_SESSION_TIMEOUT_SEC;
    const {
      timeout_seconds = defaultTimeout,
      viewport = DEFAULT_VIEWPORT,
      proxy,
      ...emulation
    } = rest;
    const lifetime = { on_restart, sleep_after_seconds, timeout_seconds };
    const view = {
      name,
      tags,
      ...lifetime,
      ...emulation,
      viewport,
      proxy: proxy && { server: proxy.server, username: proxy.username },
      headless: true,
      stealth: false,
    };
    const canonicalName = name === undefined ? undefined : canonicalSessionName(name);
    const state = stateParts(storage_state, limits);
    const key = request.method === "POST" ? idempotencyKeyOf(request.headers) : undefined;
    const creation = await store.sessions.create({
      tenant: request.tenant,
      canonicalName,
      view,
      browser: { ...emulation, viewport, proxy },
      state,
      orGet: request.method === "PUT",
      idempotency:
        key === undefined
          ? undefined
          : { key, fingerprint: fingerprint({ ...view, proxy, storage_state }) },
    });
    if (creation.outcome === "refused") throw claimRefusal(context, creation);
    if (creation.outcome === "replayed") reply.header("idempotent-replayed", "true");
    return creation.session;
  }

  const creating = (summary: string): object => ({
    ...documented(summary, { body: sessionOptions, response: session }),
    bodyLimit: transport.browserBodyBytes,
  });

  app.post("/browsers", creating("Create a session"), (request, reply) =>
    create(request, reply, parse(sessionOptions, request.body ?? {})),
  );

  app.put(
    "/browsers/:session",
    creating("Get a session by name, or create it"),
    (request, reply) => {
      const name = param(request, "session");
      const canonicalName = canonicalSessionName(name);
      const options = parse(sessionOptions, request.body ?? {});
      if (options.name !== undefined && canonicalSessionName(options.name) !== canonicalName) {
        throw new Refusal("invalid_request", {
          message: "name: differs from the name in the path",
        });
      }
      return create(request, reply, { ...options, name });
    },
  );

  app.get(
    "/browsers",
    documented("List sessions, newest first", { query: sessionsQuery, response: session.array() }),
    async (request, reply) => {
      const parameters = Object.entries(request.query as Record<string, unknown>);
      const others = parameters.filter(([name]) => !TAG_PARAMETER.test(name));
      const { status, query, ...page } = parse(sessionsQuery, Object.fromEntries(others));
      const tags = parameters.flatMap(([name, value]): [string, unknown][] => {
        const tag = TAG_PARAMETER.exec(name)?.[1];
        return tag === undefined ? [] : [[tag, value]];
      });
      const matches = query || tags.length > 0 ? searchFor(query ?? "", tags) : undefined;
      return sendPage(
        reply,
        page,
        await store.sessions.list(request.tenant, { withDeleted: status === "all", matches }, page),
      );
    },
  );

  app.get(
    "/browsers/:session",
    documented("Get a session", { response: session }),
    async (request) => (await findSession(store, request)).session,
  );

  app.delete(
    "/browsers/:session",
    documented("Delete a session, with its calls, state and files", { status: 204 }),
    async (request, reply) => {
      await store.sessions.delete(
        request.tenant,
        (await findSession(store, request)).session.session_id,
      );
      return reply.code(204).send();
    },
  );

  app.get(
    "/browsers/:session/state",
    documented("Get a session's saved state, in Playwright's format", { response: storageState }),
    async (request) => {
      const { session_id } = (await findSession(store, request)).session;
      return storageStateOfParts(await store.sessions.readState(session_id));
    },
  );
}

/** Sessions with all those tags, and with `query` in their id, name or a tag's value. */
function searchFor(
  query: string,
  wanted: [tag: string, value: unknown][],
): (id: string, session: Pick<Session, "name" | "tags">) => boolean {
  const text = query.toLowerCase();
  return (id, { name = "", tags = {} }) =>
    wanted.every(([tag, value]) => tags[tag] === value) &&
    [id, name, ...Object.values(tags)].some((each) => each.toLowerCase().includes(text));
}
