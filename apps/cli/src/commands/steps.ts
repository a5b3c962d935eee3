import type { ReplayAnswer, StepInput } from "@onetake/client";
import type { Command } from "commander";
import { onBrowser, onSession } from "../connect.ts";
import { isObject, parseJson, readJson, readText } from "../input-files.ts";
import { note } from "../output/terminal.ts";
import { UsageError } from "../usage-error.ts";
import {
  type CallFlags,
  callCommand,
  parseCount,
  scriptVariables,
  sessionOption,
  variablesOption,
} from "./flags.ts";
import { makeCall } from "./make-call.ts";

interface ReplayFlags extends CallFlags {
  env?: Record<string, string>;
  from?: number;
  planDigest?: string;
}

export function addSteps(program: Command): void {
  callCommand(
    program
      .command("step")
      .description("run one step on a session")
      .argument("<json>", "the step")
      .addOption(sessionOption()),
    `step --session shop '{"action":"goto","url":"https://example.com"}'`,
    `step --session shop '{"action":"snapshot"}'`,
  ).action(step);

  callCommand(
    program
      .command("batch")
      .description("run steps in order, under one key and one deadline")
      .argument("<file>", 'JSON: an array of steps, or {"steps": […]}; - for stdin')
      .addOption(sessionOption("a throwaway browser")),
    "batch checkout.json --session shop --key checkout-1042",
  ).action(batch);

  callCommand(
    program
      .command("replay")
      .description("run an .ad script, or resume one that failed")
      .argument("<file>", "the script; - for stdin")
      .addOption(sessionOption("a throwaway browser"))
      .addOption(variablesOption())
      .option("--from <step>", "resume at this step", parseCount(1))
      .option("--plan-digest <digest>", "with --from: the digest that the failed replay printed"),
    "replay login.ad --session shop -e PASSWORD=hunter2",
    "replay login.ad --session shop -e PASSWORD=hunter2 --from 4 --plan-digest 9f2c…",
  ).action(replay);
}

async function step(json: string, flags: CallFlags & { session: string }): Promise<void> {
  const step = parseJson(json, "The step");
  if (!isObject(step)) throw new UsageError('A step is an object, such as {"action":"snapshot"}.');
  await makeCall(flags, (client, options) =>
    onSession(client, flags.session, (session) => session.step(step as StepInput, options)),
  );
}

async function batch(file: string, flags: CallFlags): Promise<void> {
  const json = await readJson(file);
  const { steps, ...request } = (isObject(json) ? json : { steps: json }) as {
    steps: StepInput[];
    timeout_sec?: number;
    idempotencyKey?: string;
  };
  if (!Array.isArray(steps)) {
    throw new UsageError(`${file} must hold an array of steps, or {"steps": […]}.`);
  }
  const { key = request.idempotencyKey, timeout = request.timeout_sec } = flags;
  await makeCall({ ...flags, key, timeout }, (client, options) =>
    onBrowser(client, flags.session, (browser) => browser.batch(steps, { ...request, ...options })),
  );
}

async function replay(path: string, flags: ReplayFlags): Promise<void> {
  const { from, planDigest, session } = flags;
  if (from !== undefined && (planDigest === undefined || session === undefined)) {
    throw new UsageError("--from needs --session and --plan-digest.");
  }
  const script = await readText(path);
  const request = { path, variables: scriptVariables(flags.env), from, plan_digest: planDigest };
  const answer = await makeCall(flags, (client, options) =>
    onBrowser(client, session, (browser) => browser.replay(script, { ...request, ...options })),
  );
  if (session !== undefined && !flags.json) showResume(answer);
}

function showResume({ divergence }: ReplayAnswer): void {
  if (!divergence) return;
  const { from, alternate_from, plan_digest } = divergence.resume;
  note(`To resume, add: --from ${from} --plan-digest ${plan_digest}`);
  note(`If you did step ${from} by hand, use --from ${alternate_from}.`);
}
