import type { Deadline } from "@onetake/deadline";
import type { StepHost } from "../steps/host.ts";
import type { Runtime } from "./runtime.ts";

export function stepHost(
  { connection, supervisor, limits }: Runtime,
  deadline: Deadline,
): StepHost {
  const { context } = connection;
  return {
    context,
    deadline,
    limits,
    page: () => connection.currentPage(),
    tabs: () => connection.currentPage().then(() => context.pages()),
    activate: async (page) => void (await connection.currentPage(page)),
    attemptFailed: (attempt) => supervisor.notify("attempt", attempt),
    stepDone: async (progress, data) => void (await supervisor.request("stepDone", progress, data)),
    ask: async (request) => (await supervisor.request("service", request)).value,
  };
}
