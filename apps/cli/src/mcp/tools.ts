import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import {
  type Answer,
  type BrowserSession,
  type Client,
  RequestError,
  type StepInput,
} from "@onetake/client";
import { batchRequest, callFields, executeRequest, replRequest } from "@onetake/contract";
import { z } from "zod";
import type { CliCallOptions } from "../commands/make-call.ts";
import { onSession } from "../connect.ts";
import { errorText } from "../output/show-error.ts";
import { looseStep, stepGuide } from "./step-guide.ts";
import { answerResult, textResult } from "./tool-result.ts";

const callInput = z.strictObject({
  session: z.string().optional().describe("The session's name. A new name starts a new browser."),
  idempotency_key: z
    .string()
    .optional()
    .describe("A repeat with the same key gets the first answer, and does not run again."),
  timeout_sec: callFields.shape.timeout_sec,
});

const sessionsInput = z.strictObject({
  action: z.enum(["list", "delete"]).default("list"),
  session: z.string().optional().describe("The session to delete."),
});

/** The tools of the MCP server. */
export class Tools {
  private readonly client: Client;
  private readonly defaultSession: string;
  private readonly pending = new Set<Promise<unknown>>();

  constructor(client: Client, defaultSession: string) {
    this.client = client;
    this.defaultSession = defaultSession;
  }

  register(server: McpServer): void {
    const { code, args } = executeRequest.shape;
    server.registerTool(
      "execute",
      {
        description:
          "Runs Playwright code with page, context, browser and args in scope, and gives what it returns. Pictures that it writes to files are shown.",
        inputSchema: callInput.extend({ code, args }),
      },
      (input, { signal }) =>
        this.call(input, signal, (session, options) =>
          session.execute(input.code, { ...options, args: input.args }),
        ),
    );

    server.registerTool(
      "repl",
      {
        description:
          "Runs a JavaScript or TypeScript cell with page, context and browser in scope. Top-level variables last, and a final expression is returned. repl.emitImage(await page.screenshot()) shows a picture. reset stops a hung cell and forgets the variables.",
        inputSchema: callInput.extend({
          code: replRequest.shape.code,
          reset: replRequest.shape.reset,
        }),
      },
      (input, { signal }) =>
        this.call(input, signal, (session, options) =>
          session.repl(input.code, { ...options, reset: input.reset }),
        ),
    );

    server.registerTool(
      "step",
      {
        description: `Runs one browser action.\n${stepGuide()}`,
        inputSchema: callInput.extend({ step: looseStep }),
      },
      (input, { signal }) =>
        this.call(input, signal, (session, options) =>
          session.step(input.step as StepInput, options),
        ),
    );

    server.registerTool(
      "batch",
      {
        description:
          "Runs steps in order, as the step tool describes them, and stops at the first failure. Record and audio steps need the step tool.",
        inputSchema: callInput.extend({
          steps: z.array(looseStep),
          timeout_sec: batchRequest.shape.timeout_sec,
        }),
      },
      (input, { signal }) =>
        this.call(input, signal, (session, options) =>
          session.batch(input.steps as StepInput[], options),
        ),
    );

    server.registerTool(
      "sessions",
      {
        description: "Lists the sessions, or deletes one with its logins and files.",
        inputSchema: sessionsInput,
      },
      (input) => this.track(this.sessions(input)),
    );
  }

  /** Resolves once every tool call has ended or been cancelled. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.pending);
  }

  private call(
    input: z.output<typeof callInput>,
    signal: AbortSignal,
    send: (session: BrowserSession, options: CliCallOptions) => Promise<Answer>,
  ): Promise<CallToolResult> {
    const { session = this.defaultSession, idempotency_key: idempotencyKey, timeout_sec } = input;
    const options: CliCallOptions = { idempotencyKey, timeout_sec, signal, raiseOnFailure: false };
    const answer = onSession(this.client, session, (target) => send(target, options));
    return this.track(answer.then((done) => answerResult(this.client, done)));
  }

  private async sessions(input: z.output<typeof sessionsInput>): Promise<CallToolResult> {
    if (input.action === "delete") {
      if (input.session === undefined) return textResult("Name the session to delete.", true);
      await this.client.session(input.session).delete();
      return textResult(`Deleted ${input.session}.`);
    }
    const { items, next_offset } = await this.client.sessions.list();
    const lines = items.map(
      ({ name, session_id, status, last_used_at }) =>
        `${name ?? session_id}: ${status}, last used ${last_used_at}`,
    );
    if (next_offset !== undefined) lines.push(`These are the first ${next_offset}.`);
    return textResult(lines.join("\n") || "There are no sessions.");
  }

  private async track(result: Promise<CallToolResult>): Promise<CallToolResult> {
    this.pending.add(result);
    try {
      return await result;
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      return textResult(`${error.code}: ${errorText(error)}`, true);
    } finally {
      this.pending.delete(result);
    }
  }
}
