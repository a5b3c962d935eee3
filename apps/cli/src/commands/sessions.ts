import type { Session, SessionOptions, SessionsQuery } from "@onetake/client";
import { type Command, InvalidArgumentError } from "commander";
import { withClient } from "../connect.ts";
import { isObject, readJson } from "../input-files.ts";
import {
  type Columns,
  printJson,
  printPage,
  printRecord,
  printResult,
} from "../output/terminal.ts";
import { UsageError } from "../usage-error.ts";
import {
  type ClientFlags,
  clientCommand,
  collectPairs,
  parseCount,
  withExamples,
  withPaging,
} from "./flags.ts";

type ListFlags = ClientFlags &
  Pick<SessionsQuery, "query" | "limit" | "offset"> & {
    all?: boolean;
    tag?: SessionsQuery["tags"];
  };

interface CreateFlags
  extends ClientFlags,
    Pick<SessionOptions, "viewport" | "locale" | "timezone"> {
  tag?: Record<string, string>;
  startUrl?: string;
  sleepAfter?: number;
  expireAfter?: number;
  storageState?: string;
  options?: string;
}

const COLUMNS: Columns<Session> = {
  NAME: (session) => session.name,
  ID: (session) => session.session_id,
  STATUS: (session) => (session.deleted_at ? "deleted" : session.status),
  PENDING: (session) => session.pending_calls,
  "LAST USED": (session) => session.last_used_at,
};

export function addSessions(program: Command): void {
  const sessions = program.command("sessions").description("list, create and delete sessions");
  withExamples(sessions, "sessions", "sessions create shop", "sessions delete shop");

  clientCommand(
    withPaging(sessions.command("list", { isDefault: true }).description("list sessions"))
      .option("--all", "deleted ones too")
      .option("--query <text>", "part of an id, a name or a tag's value")
      .option("--tag <KEY=VALUE>", "only those with this tag", collectPairs),
    "sessions list --tag team=checkout",
  ).action(list);

  clientCommand(
    sessions
      .command("create")
      .description("create a session")
      .argument("[name]")
      .option("--tag <KEY=VALUE>", "add a tag", collectPairs)
      .option("--start-url <url>", "the first page")
      .option("--viewport <WxH>", "the size of its pages", parseViewport)
      .option("--locale <tag>", "such as en-GB")
      .option("--timezone <zone>", "such as Europe/Berlin")
      .option("--sleep-after <seconds>", "idle time until it sleeps", parseCount(1))
      .option("--expire-after <seconds>", "idle time until it is deleted", parseCount(1))
      .option("--storage-state <file>", "begin with Playwright's storageState JSON")
      .option("--options <file>", "JSON with any other option of POST /browsers"),
    "sessions create shop --viewport 1440x900 --storage-state login.json",
  ).action(create);

  clientCommand(
    sessions.command("get").description("show a session").argument("<session>"),
    "sessions get shop",
  ).action((name: string, flags: ClientFlags) =>
    withClient(flags, async (client) => printRecord(await client.session(name).info(), flags)),
  );

  clientCommand(
    sessions.command("state").description("print its cookies and storage").argument("<session>"),
    "sessions state shop > login.json",
  ).action((name: string, flags: ClientFlags) =>
    withClient(flags, async (client) => printJson(await client.session(name).state())),
  );

  clientCommand(
    sessions.command("delete").description("erase a session for good").argument("<session>"),
    "sessions delete shop",
  ).action((name: string, flags: ClientFlags) =>
    withClient(flags, async (client) => {
      await client.session(name).delete();
      printResult({ deleted: name }, `Deleted ${name}.`, flags);
    }),
  );
}

async function list(flags: ListFlags): Promise<void> {
  const { query, tag: tags, limit, offset } = flags;
  const status = flags.all ? "all" : "active";
  await withClient(flags, async (client) => {
    printPage(await client.sessions.list({ status, query, tags, limit, offset }), COLUMNS, flags);
  });
}

async function create(name: string | undefined, flags: CreateFlags): Promise<void> {
  const flagged = Object.entries({
    name,
    tags: flags.tag,
    start_url: flags.startUrl,
    viewport: flags.viewport,
    locale: flags.locale,
    timezone: flags.timezone,
    sleep_after_seconds: flags.sleepAfter,
    timeout_seconds: flags.expireAfter,
    storage_state: flags.storageState && (await readJson(flags.storageState)),
  }).filter(([, value]) => value !== undefined);
  const fromFile = flags.options === undefined ? {} : await readJson(flags.options);
  if (!isObject(fromFile)) throw new UsageError(`${flags.options} must hold a JSON object.`);
  const options = { ...fromFile, ...Object.fromEntries(flagged) };
  await withClient(flags, async (client) => {
    const session = await (await client.sessions.create(options)).info();
    printResult(session, session.session_id, flags);
  });
}

function parseViewport(text: string): SessionOptions["viewport"] {
  const [, width, height] = /^(\d+)x(\d+)$/.exec(text) ?? [];
  if (width === undefined) throw new InvalidArgumentError("It must look like 1280x720.");
  return { width: Number(width), height: Number(height) };
}
