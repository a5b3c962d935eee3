import {
  DEFAULT_EXECUTOR,
  deleteExecutorQuery,
  type Executor,
  executor,
  Refusal,
  type TabInfo,
} from "@onetake/contract";
import type { FoundSession, Question } from "@onetake/store";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { ApiContext } from "../context.ts";
import { param, parse } from "../input.ts";
import { documented } from "../openapi.ts";
import { findSession } from "../session-input.ts";

const REPLY_WAIT_MS = { tabs: 2000, screenshot: 8000 };

/** Routes about a session's executors and pages as they are now. None of them is a call. */
export function liveRoutes(app: FastifyInstance, { store }: ApiContext): void {
  async function ask(
    { owner, session }: FoundSession,
    about: Question["about"],
  ): Promise<Buffer | undefined> {
    return owner
      ? store.questions.ask(owner, { session: session.session_id, about }, REPLY_WAIT_MS[about])
      : undefined;
  }

  app.get(
    "/browsers/:session/playwright/executors",
    documented("List a session's executors", {
      response: z.object({ executors: executor.array() }),
    }),
    async (request): Promise<{ executors: Executor[] }> => {
      const found = await findSession(store, request);
      const tabs = JSON.parse(String((await ask(found, "tabs")) ?? "[]")) as TabInfo[];
      const executors = found.executors.map((each) => {
        const tab = tabs.find(({ active, owner }) =>
          each.name === DEFAULT_EXECUTOR ? active : owner === each.name,
        );
        return { ...each, target_id: tab?.targetId, url: tab?.url };
      });
      return { executors };
    },
  );

  app.delete(
    "/browsers/:session/playwright/executors/:executor",
    documented("Delete a named executor, or restart the default one", {
      query: deleteExecutorQuery,
      status: 204,
    }),
    async (request, reply) => {
      const { close_tab } = parse(deleteExecutorQuery, request.query);
      const { session, executors } = await findSession(store, request);
      const retiring = executors.find(({ name }) => name === param(request, "executor"));
      if (!retiring) throw new Refusal("executor_not_found");
      await store.sessions.retireExecutor(request.tenant, session.session_id, retiring, close_tab);
      return reply.code(204).send();
    },
  );

  app.get(
    "/browsers/:session/screenshot",
    documented("See an awake session's active tab, without queueing or keeping it awake", {
      bytes: "image/jpeg",
    }),
    async (request, reply) => {
      const found = await findSession(store, request);
      if (!found.owner) throw new Refusal("session_asleep");
      const image = await ask(found, "screenshot");
      if (!image) throw new Refusal("worker_unavailable");
      return reply
        .type("image/jpeg")
        .header("x-content-type-options", "nosniff")
        .header("cache-control", "no-store")
        .send(image);
    },
  );
}
