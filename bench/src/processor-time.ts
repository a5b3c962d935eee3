import { readFileSync } from "node:fs";
import { descendantsOf } from "../../test/fixtures/process-tree.ts";
import type { Work } from "./measure.ts";
import { figure } from "./report.ts";

const TICK_MICROS = 10_000;

/** By their command lines, in the order in which a call meets them. */
const ROLES: Record<string, RegExp> = {
  caller: /^$/,
  API: /cli\.js api/,
  Redis: /(redis|valkey)-server/,
  worker: /cli\.js worker|watchdog\.js/,
  supervisor: /supervisor\.js/,
  executor: /executor\.js/,
  peer: /playwright\/mcp|restate/,
  Chromium: /chrom/,
};

function microsByRole(): Map<string, number> {
  const micros = new Map(Object.keys(ROLES).map((role) => [role, 0]));
  for (const { pid, command } of [
    { pid: process.pid, command: "" },
    ...descendantsOf(process.pid),
  ]) {
    const role = Object.keys(ROLES).find((name) => ROLES[name].test(command));
    if (!role) continue;
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
    const [user, system, childUser, childSystem] = stat.slice(11, 15).map(Number);
    // Redis rewrites its append-only file in a child.
    const ticks = user + system + (role === "Redis" ? childUser + childSystem : 0);
    micros.set(role, (micros.get(role) as number) + ticks * TICK_MICROS);
  }
  return micros;
}

/** The processor time of each call that `round` makes, by process. Rivals that sit idle add a little. */
export async function processorTime(
  work: Work,
  round: (counted: Work) => Promise<unknown>,
): Promise<string> {
  let calls = 0;
  const before = microsByRole();
  await round((...args) => {
    calls++;
    return work(...args);
  });
  const spent = [...microsByRole()].map(([role, micros]) => ({
    role,
    each: (micros - (before.get(role) as number)) / calls,
  }));
  const total = spent.reduce((sum, { each }) => sum + each, 0);
  const shares = spent.filter(({ each }) => each > total / 50);
  return `${figure(total, " µs")}: ${shares.map(({ role, each }) => `${role} ${Math.round(each).toLocaleString("en")}`).join(", ")}`;
}
