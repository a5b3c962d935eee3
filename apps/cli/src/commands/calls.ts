import type { CallStatus, Client, HistoryEntry, HistoryQuery } from "@onetake/client";
import type { Command } from "commander";
import { withClient } from "../connect.ts";
import { interruption } from "../interruption.ts";
import { saveAndTell, showAnswer } from "../output/show-answer.ts";
import { type Columns, printPage, printResult, warn } from "../output/terminal.ts";
import { type ClientFlags, clientCommand, withExamples, withPaging } from "./flags.ts";

type ListFlags = ClientFlags & Omit<HistoryQuery, "idempotency_key"> & { key?: string };
type GetFlags = ClientFlags & { wait?: boolean; save?: string };

const COLUMNS: Columns<HistoryEntry> = {
  ID: (call) => call.call_id,
  CREATED: (call) => call.created_at,
  KIND: (call) => call.kind,
  SESSION: (call) => call.session_name ?? call.session_id,
  OUTCOME: (call) =>
    call.success ? "success" : (call.error_code ?? call.released_because ?? call.state),
  MS: (call) => call.duration_ms && Math.round(call.duration_ms),
  DURABILITY: (call) => call.durability,
  REPLAYS: (call) => call.replays,
  KEY: (call) => call.idempotency_key,
};

export function addCalls(program: Command): void {
  const calls = program.command("calls").description("list, read and cancel calls");
  withExamples(calls, "calls --session shop", "calls get CALL_ID --wait", "calls cancel CALL_ID");

  clientCommand(
    withPaging(calls.command("list", { isDefault: true }).description("list calls, newest first"))
      .option("-s, --session <name>", "only this session's")
      .option("-k, --key <key>", "only those with this idempotency key")
      .option("--state <state>", "deferred, queued, running, settled or released"),
    "calls list --session shop --state running",
  ).action((flags: ListFlags) =>
    withClient(flags, async (client) => {
      const { session, key: idempotency_key, state, limit, offset } = flags;
      const page = await client.calls.list({ session, idempotency_key, state, limit, offset });
      printPage(page, COLUMNS, flags);
    }),
  );

  clientCommand(
    calls
      .command("get")
      .description("show a call's answer, or its state if it has none")
      .argument("<id>")
      .option("--wait", "wait for the call to end")
      .option("--save <dir>", "save the files and images that the call made"),
    "calls get CALL_ID --wait",
  ).action((id: string, flags: GetFlags) => withClient(flags, (client) => get(client, id, flags)));

  clientCommand(
    calls.command("cancel").description("stop a call").argument("<id>"),
    "calls cancel CALL_ID",
  ).action((id: string, flags: ClientFlags) =>
    withClient(flags, async (client) => printStatus(await client.calls.cancel(id), flags)),
  );

  clientCommand(
    calls.command("delete").description("drop a call's answer and files").argument("<id>"),
    "calls delete CALL_ID",
  ).action((id: string, flags: ClientFlags) =>
    withClient(flags, async (client) => {
      await client.calls.delete(id);
      printResult({ deleted: id }, `Dropped the answer of ${id}. Its key stays used.`, flags);
    }),
  );
}

async function get(client: Client, id: string, flags: GetFlags): Promise<void> {
  const status = await (flags.wait
    ? client.calls.wait(id, { signal: interruption() })
    : client.calls.get(id));
  const { response, error } = status;
  if (error || response?.success === false) process.exitCode = 1;
  if (response && !flags.json) return showAnswer(client, response, flags);
  printStatus(status, flags);
  if (response && flags.save !== undefined) await saveAndTell(client, response, flags.save);
}

function printStatus(status: CallStatus, flags: ClientFlags): void {
  const { state, response, error } = status;
  const outcome = response?.success ? "success" : (response?.error_code ?? error?.message);
  printResult(status, outcome ? `${state}: ${outcome}` : state, flags);
  if (response?.warning) warn(response.warning);
}
