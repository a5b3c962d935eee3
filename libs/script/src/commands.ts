import type { Action, QueryTerm } from "@onetake/contract";
import type { Arguments, Target } from "./arguments.ts";
import { Mistake } from "./mistake.ts";

const DEFAULT_QUIET_MS = 500;

/** A step's fields before its schema has checked them. */
export type Draft = Target & { action: Action; [field: string]: unknown };

export interface Command {
  usage: string;
  read(args: Arguments): Draft;
}

const click: Command = {
  usage: 'click @REF ["LABEL"] | X Y | SELECTOR, then [--count N] [--double-tap] [--button NAME]',
  read(args) {
    const count = Number(args.option("--count") ?? 1) * (args.flag("--double-tap") ? 2 : 1);
    const button = args.option("--button");
    return {
      action: "click",
      count,
      button: button === "primary" ? "left" : button === "secondary" ? "right" : button,
      ...pointOrTarget(args),
    };
  },
};

export const COMMANDS = new Map<string, Command>(
  Object.entries({
    open: { usage: "open URL", read: (args) => ({ action: "goto", url: args.next() }) },
    back: { usage: "back", read: () => ({ action: "back" }) },
    close: { usage: "close", read: () => ({ action: "close" }) },
    viewport: {
      usage: "viewport WIDTH HEIGHT",
      read: (args) => ({
        action: "viewport",
        width: args.number() ?? args.misused(),
        height: args.number() ?? args.misused(),
      }),
    },
    click,
    press: click,
    hover: {
      usage: 'hover @REF ["LABEL"] | X Y | SELECTOR',
      read: (args) => ({ action: "hover", ...pointOrTarget(args) }),
    },
    fill: {
      usage: 'fill @REF | "SELECTOR", then "TEXT"',
      read: (args) => ({ action: "fill", ...args.target(1), text: args.text() }),
    },
    type: { usage: 'type "TEXT"', read: (args) => ({ action: "type", text: args.text() }) },
    get: {
      usage: "get text|attrs|value|html TARGET",
      read: (args) => ({
        action: "get",
        what: args.keyword("text", "attrs", "value", "html") ?? args.misused(),
        ...args.target(),
      }),
    },
    is: {
      usage:
        'is visible|hidden|exists|absent|editable|enabled|selected|checked|focused TARGET, or is text TARGET "TEXT"',
      read: (args) =>
        args.keyword("text")
          ? { action: "is", predicate: "text", ...args.leadingTarget(), text: args.text() }
          : { action: "is", predicate: args.next(), ...args.target() },
    },
    find: {
      usage:
        'find [text|label|value|role|id] "QUERY" [click | fill "TEXT" | exists | wait | get text]',
      read: (args) => ({ ...searchTarget(args), ...afterSearch(args) }),
    },
    wait: {
      usage:
        'wait MS | text "TEXT" [MS] | SELECTOR [MS] | @REF [MS] | absent SELECTOR [MS] | stable [QUIET_MS] [MS]',
      read: (args) => ({ action: "wait", ...awaited(args) }),
    },
    scroll: {
      usage: "scroll up|down|left|right [AMOUNT]",
      read: (args) => ({ action: "scroll", direction: args.next(), amount: args.number() }),
    },
    snapshot: {
      usage: "snapshot [-i]",
      read: (args) => ({ action: "snapshot", interactive: args.flag("-i") }),
    },
    screenshot: {
      usage: "screenshot [NAME] [--fullscreen]",
      read: (args) => ({
        action: "screenshot",
        full_page: args.flag("--fullscreen"),
        name: outputName(args),
      }),
    },
    network: {
      usage: "network dump [COUNT]",
      read: (args) =>
        args.keyword("dump") ? { action: "network", limit: args.number() } : args.misused(),
    },
    record: {
      usage: "record start [NAME] | stop",
      read: (args) =>
        args.keyword("start")
          ? { action: "record_start", name: outputName(args) }
          : { action: `record_${args.keyword("stop") ?? args.misused()}` },
    },
    audio: {
      usage: "audio probe start|status|stop",
      read: (args) => ({
        action: `audio_${(args.keyword("probe") && args.keyword("start", "status", "stop")) ?? args.misused()}`,
      }),
    },
  } satisfies Record<string, Command>),
);

function pointOrTarget(args: Arguments): Target | { x: number; y: number } {
  const x = args.number();
  return x === undefined ? args.target() : { x, y: args.number() ?? args.misused() };
}

/** A script may give a path on its author's machine. A session's files have no folders. */
function outputName(args: Arguments): string | undefined {
  if (args.count === 0) return undefined;
  if (args.written.startsWith("--")) args.misused();
  const lastPart = (path: string): string => path.split(/[/\\]/).at(-1) as string;
  // A fallback may hold a slash.
  const marked = args.written.replace(/\$\{(?!AD_(?:SESSION|FILENAME)\})[^}]*\}?/g, "\0");
  if (lastPart(marked).includes("\0")) {
    throw new Mistake("A file's name is shown in answers, so it cannot hold a variable's value.");
  }
  return lastPart(args.next());
}

function awaited(args: Arguments): Omit<Draft, "action"> {
  if (args.keyword("stable")) {
    return { stable_ms: args.number() ?? DEFAULT_QUIET_MS, timeout_ms: args.number() };
  }
  const ms = args.number();
  if (ms !== undefined) return { ms };
  const kind = args.keyword("text", "absent");
  const timeout_ms = args.count > 1 ? args.lastNumber() : undefined;
  if (kind === "text") return { text: args.text(), timeout_ms };
  return { ...args.target(), state: kind, timeout_ms };
}

/** Whole matches under every key come before any partial one. */
function searchTarget(args: Arguments): Target {
  const key = args.count > 1 ? args.keyword("text", "label", "value", "role", "id") : undefined;
  const keys = key ? [key] : (["label", "text", "value", "id"] as const);
  const source = `${key ? `${key} ` : ""}${JSON.stringify(args.written)}`;
  const text = args.next();
  if (text.trim() === "") args.misused();
  const alternatives = [false, true].flatMap((partial) =>
    keys.map((key): QueryTerm[] => [{ key, text, partial }]),
  );
  return { query: { source, alternatives } };
}

function afterSearch(args: Arguments): Draft {
  switch (args.keyword("click", "fill", "exists", "wait", "get")) {
    case "fill":
      return { action: "fill", text: args.text() };
    case "exists":
      return { action: "is", predicate: "exists" };
    case "wait":
      return { action: "wait", timeout_ms: args.number() };
    case "get":
      return { action: "get", what: args.keyword("text", "attrs") ?? args.misused() };
    default:
      return { action: "click" };
  }
}
