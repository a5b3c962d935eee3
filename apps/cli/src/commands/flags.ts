import { type Command, InvalidArgumentError, Option } from "commander";
import type { ServerFlags } from "../connect.ts";

export interface ClientFlags extends ServerFlags {
  json?: boolean;
}

export interface CallFlags extends ClientFlags {
  session?: string;
  key?: string;
  timeout?: number;
  save?: string;
}

export function withExamples(command: Command, ...examples: string[]): Command {
  const lines = examples.map((example) => `  onetake ${example}`);
  return command.addHelpText("after", `\nExamples:\n${lines.join("\n")}`);
}

export function withServerFlags(command: Command): Command {
  return command
    .option("--url <url>", "the server (default: $ONETAKE_URL, else a running `onetake dev`)")
    .option("--api-key <key>", "its API key (default: $ONETAKE_API_KEY)");
}

/** Finishes a command that talks to a server. */
export function clientCommand(command: Command, ...examples: string[]): Command {
  return withExamples(withServerFlags(command).option("--json", "print JSON"), ...examples);
}

/** Finishes a command that makes a call. */
export function callCommand(command: Command, ...examples: string[]): Command {
  command
    .option("-k, --key <key>", "the idempotency key: a repeat gets the first run's answer")
    .option("-t, --timeout <seconds>", "stop the call after this long", parseNumber)
    .option("--save <dir>", "save the files and images that the call makes");
  return clientCommand(command, ...examples);
}

export function sessionOption(otherwise?: string): Option {
  const about = "the session, which is created if it is new";
  const option = new Option(
    "-s, --session <name>",
    about + (otherwise ? ` (default: ${otherwise})` : ""),
  );
  return otherwise ? option : option.makeOptionMandatory();
}

export function withPaging(command: Command): Command {
  return command
    .option("--limit <count>", "list at most this many (default: 100)", parseCount(1))
    .option("--offset <count>", "skip this many", parseCount(0));
}

export function variablesOption(): Option {
  return new Option("-e, --env <NAME=VALUE>", "set a variable; wins over $AD_VAR_NAME").argParser(
    collectPairs,
  );
}

export function scriptVariables(given: Record<string, string> = {}): Record<string, string> {
  const inherited = Object.entries(process.env)
    .filter(([name]) => name.startsWith("AD_VAR_"))
    .map(([name, value]) => [name.slice("AD_VAR_".length), value]);
  return { ...Object.fromEntries(inherited), ...given };
}

export function collectPairs(
  pair: string,
  earlier: Record<string, string> = {},
): Record<string, string> {
  const equals = pair.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("It must be NAME=VALUE.");
  return { ...earlier, [pair.slice(0, equals)]: pair.slice(equals + 1) };
}

function parseNumber(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError("It must be a number.");
  return Number(text);
}

export function parseCount(least: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
  };
}
