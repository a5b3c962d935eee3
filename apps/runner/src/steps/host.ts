import type { Attempt, Limits } from "@onetake/contract";
import type { Deadline } from "@onetake/deadline";
import { type Redactor, redactor } from "@onetake/script";
import type { StepProgress } from "@onetake/wire";
import type { BrowserContext, Page } from "playwright-core";
import type {
  ServiceName,
  ServiceReply,
  ServiceRequest,
  Services,
} from "../supervisor/services.ts";
import { StepError } from "./step-error.ts";

/** What the steps of one call need from their executor. */
export interface StepHost {
  context: BrowserContext;
  deadline: Deadline;
  limits: Limits;
  /** The active tab, opened if there is none. */
  page(): Promise<Page>;
  /** Oldest first. */
  tabs(): Promise<Page[]>;
  activate(page: Page): Promise<void>;
  /** So that it is reported even if the executor is killed during a later one. */
  attemptFailed(attempt: Attempt): void;
  /** Resolves once the step is stored. */
  stepDone(progress: Omit<StepProgress, "callId">, data?: Buffer): Promise<void>;
  /** Reaches `StepServices.serve` in the supervisor. */
  ask(request: ServiceRequest): Promise<unknown>;
}

export async function askSupervisor<Name extends ServiceName>(
  host: StepHost,
  name: Name,
  ...[value]: Parameters<Services[Name]>
): Promise<Awaited<ReturnType<Services[Name]>>> {
  const reply = (await host.ask({ name, value })) as ServiceReply;
  if (reply.failure) throw new StepError(reply.failure.code, reply.failure.message);
  return reply.value as Awaited<ReturnType<Services[Name]>>;
}

/** A failure describes the page unasked, and the page may hold what an earlier call gave it. */
export async function redactorForFailures(host: StepHost): Promise<Redactor> {
  return redactor(await askSupervisor(host, "keptSecrets"));
}
