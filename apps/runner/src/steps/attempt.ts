import { type Action, type PlannedStep, timedOut } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import type { Redactor } from "@onetake/script";
import { captures } from "./actions/captures.ts";
import { checks } from "./actions/checks.ts";
import { input } from "./actions/input.ts";
import { navigation } from "./actions/navigation.ts";
import { reading } from "./actions/reading.ts";
import { askSupervisor, type StepHost } from "./host.ts";
import { explain, isAmbiguity, isTimeout, obstacleOf } from "./playwright-errors.ts";
import { type Actions, type Perform, Scope } from "./scope.ts";
import { StepError } from "./step-error.ts";
import { Target } from "./target.ts";

const ACTIONS: Actions<Action> = { ...navigation, ...input, ...reading, ...checks, ...captures };

/** How long a step has to notice its timeout, and then again once its tab has been freed. */
const GRACE_MS = 500;

/** A step that is still at work after its timeout. Only the end of its executor stops it. */
export class RunawayStep extends StepError {
  constructor(message: string) {
    super("step_timeout", message, { retried: false });
  }
}

/** Runs a step once, within the earlier of its timeout and the call's. Throws only `StepError`s. */
export async function attemptStep(
  planned: PlannedStep,
  host: StepHost,
  redact: Redactor,
): Promise<unknown> {
  const { step } = planned;
  const page = await host.page();
  const isPause = step.action === "wait" && step.ms !== undefined;
  const deadline = isPause ? host.deadline : host.deadline.child(step.timeout_ms, planned.name);
  const scope = new Scope(host, page, deadline, redact);
  const target = new Target(scope, planned);
  const work = (ACTIONS[step.action] as Perform<Action>)(step, scope, target);
  try {
    return await deadline.envelope(GRACE_MS).race(work);
  } catch (error) {
    if (isTimeout(error)) throw await afterTimeout(error, work, scope, target);
    if (error instanceof StepError) throw error;
    if (step.action === "evaluate") throw explain(error, "exception");
    throw (await ambiguityBehind(error, scope, target)) ?? explain(error, "action_failed");
  }
}

async function afterTimeout(
  error: unknown,
  work: Promise<unknown>,
  { host, deadline, obstacle }: Scope,
  target: Target,
): Promise<StepError> {
  if (deadline.earliest === host.deadline) return callTimeout(host);
  const cause = obstacleOf(error) ?? obstacle;
  const what = [deadline.label, target.name].filter(Boolean).join(" ");
  const message = `${what} did not finish within ${deadline.budgetMs} ms${cause ? `: ${cause}` : ""}.`;
  await askSupervisor(host, "freeTabs");
  const grace = new Deadline(GRACE_MS, deadline.label);
  if (!(await grace.outlasts(work))) return new RunawayStep(message);
  const stale = await grace.race(target.staleness()).catch(() => undefined);
  // The action may be what removed the element.
  if (stale) return new StepError("ref_stale", stale.message, { dispatched: "unknown" });
  return new StepError("step_timeout", message);
}

export function callTimeout({ deadline }: StepHost): StepError {
  return new StepError("timeout", timedOut(deadline.budgetMs).error);
}

async function ambiguityBehind(
  error: unknown,
  scope: Scope,
  target: Target,
): Promise<StepError | undefined> {
  if (!isAmbiguity(error)) return undefined;
  const listed = await scope
    .read(target.matches().then((matches) => matches && target.ambiguity(matches)))
    .catch(() => undefined);
  return listed ?? new StepError("target_ambiguous", `${target.name} matches several elements.`);
}
