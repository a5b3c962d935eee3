import {
  actionAnswer,
  actionRequest,
  type BrowserOptions,
  batchAnswer,
  batchRequest,
  DEFAULT_EXECUTOR,
  DEFAULT_TIMEOUT_SEC,
  executeAnswer,
  executeRequest,
  REPL_LANE,
  Refusal,
  replAnswer,
  replayAnswer,
  replayRequest,
  replRequest,
  SESSION_ID_PREFIX,
  type Step,
  type StepsTask,
  throwawayBatchRequest,
  throwawayExecuteRequest,
  throwawayReplayRequest,
  typedTexts,
} from "@onetake/contract";
import { planScript } from "@onetake/script";
import type { FastifyInstance, FastifyRequest } from "fastify";
import type { z } from "zod";
import { contentBytes } from "../content-size.ts";
import type { ApiContext } from "../context.ts";
import { overLimit } from "../errors.ts";
import { parse, sessionAddressOf } from "../input.ts";
import { stateParts } from "../session-input.ts";
import { type Submission, submit } from "../submission.ts";

const CONTENT_FIELDS = ["code", "script", "args", "variables", "steps", "text"];

type Plan = Pick<Submission, "task"> & Partial<Pick<Submission, "body">> & { lane?: string };

type ScriptBody = z.output<typeof replayRequest> & { browser?: BrowserOptions };

/** The routes that make calls. Each turns its body into a task; the rest is the same for all. */
export function submitRoutes(app: FastifyInstance, context: ApiContext): void {
  const { limits, transport, store } = context;

  function route<Body extends z.ZodType<object>>(
    url: string,
    docs: { summary: string; body: Body; response: z.ZodType },
    plan: (body: z.output<Body>, request: FastifyRequest) => Plan | Promise<Plan>,
  ): void {
    const isThrowaway = !url.includes(":session");
    const bodyLimit = isThrowaway ? transport.browserBodyBytes : transport.callBodyBytes;
    app.post(
      url,
      { bodyLimit, config: { docs: { ...docs, isCall: true } } },
      async (request, reply) => {
        const address = isThrowaway ? undefined : sessionAddressOf(request);
        const sent = Object(request.body) as Record<string, unknown>;
        const bytes = CONTENT_FIELDS.reduce((sum, field) => sum + contentBytes(sent[field]), 0);
        if (bytes > limits.codeBytes) throw overLimit("too_large", "codeBytes", limits);

        const parsed = parse(docs.body, request.body);
        const {
          task,
          body = parsed as Submission["body"],
          lane = DEFAULT_EXECUTOR,
        } = await plan(parsed, request);
        if ("browser" in task) stateParts(task.browser?.storage_state, limits);
        return submit(context, request, reply, {
          body,
          task,
          place: address ? { address, lane } : undefined,
        });
      },
    );
  }

  async function planReplay(body: ScriptBody, request: FastifyRequest): Promise<Plan> {
    const { script, variables, path = "script.ad", from = 1, browser } = body;
    const sessionName = script.includes("AD_SESSION") ? await sessionNameOf(request) : undefined;
    const plan = planScript(script, { variables, path, sessionName, maxBytes: limits.codeBytes });
    if (body.plan_digest !== undefined && body.plan_digest !== plan.planDigest) {
      throw new Refusal("plan_digest_mismatch", { details: { plan_digest: plan.planDigest } });
    }
    if (from > plan.steps.length + 1) {
      throw new Refusal("invalid_request", {
        message: `from: the script has ${plan.steps.length} steps`,
      });
    }
    const ownTimeoutSec =
      plan.timeoutMs === undefined ? DEFAULT_TIMEOUT_SEC : plan.timeoutMs / 1000;
    const timeout_sec = body.timeout_sec ?? ownTimeoutSec;
    const { steps, secrets, planDigest } = plan;
    const resolved = { ...body, timeout_sec, from };
    return {
      body: resolved,
      task: {
        kind: "replay",
        steps,
        from,
        secrets,
        browser,
        script: { path, plan_digest: planDigest },
      },
    };
  }

  async function sessionNameOf(request: FastifyRequest): Promise<string | undefined> {
    if (!request.routeOptions.url?.includes(":session")) return undefined;
    const address = sessionAddressOf(request);
    if (!address.startsWith(SESSION_ID_PREFIX)) return address;
    return (
      (await store.sessions.find(request.tenant, address))?.session.name?.toLowerCase() ?? address
    );
  }

  route(
    "/browsers/:session/playwright/execute",
    { summary: "Run Playwright code in a session", body: executeRequest, response: executeAnswer },
    ({ code, args, retries, retry_delay_ms, executor }) => ({
      task: { kind: "execute", code, args, retries, retry_delay_ms },
      lane: executor,
    }),
  );
  route(
    "/execute",
    {
      summary: "Run Playwright code in a throwaway browser",
      body: throwawayExecuteRequest,
      response: executeAnswer,
    },
    ({ code, args, retries, retry_delay_ms, browser }) => ({
      task: { kind: "execute", code, args, retries, retry_delay_ms, browser },
    }),
  );
  route(
    "/browsers/:session/repl",
    { summary: "Run a REPL cell", body: replRequest, response: replAnswer },
    ({ code, reset }) => ({ task: { kind: "repl", code, reset }, lane: REPL_LANE }),
  );
  route(
    "/browsers/:session/actions",
    { summary: "Run one step", body: actionRequest, response: actionAnswer },
    (step) => ({ task: stepsTask("action", [step]) }),
  );
  route(
    "/browsers/:session/batch",
    { summary: "Run steps in a session", body: batchRequest, response: batchAnswer },
    ({ steps }) => ({ task: stepsTask("batch", steps) }),
  );
  route(
    "/batch",
    {
      summary: "Run steps in a throwaway browser",
      body: throwawayBatchRequest,
      response: batchAnswer,
    },
    ({ steps, browser }) => ({ task: { ...stepsTask("batch", steps), browser } }),
  );
  route(
    "/browsers/:session/replay",
    { summary: "Run or resume a script in a session", body: replayRequest, response: replayAnswer },
    planReplay,
  );
  route(
    "/replay",
    {
      summary: "Run a script in a throwaway browser",
      body: throwawayReplayRequest,
      response: replayAnswer,
    },
    planReplay,
  );
}

function stepsTask(kind: "action" | "batch", steps: Step[]): StepsTask {
  const planned = steps.map((step) => ({ name: step.action, step }));
  return { kind, steps: planned, from: 1, secrets: typedTexts(planned) };
}
