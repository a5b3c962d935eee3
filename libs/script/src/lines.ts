import {
  type ElementIdentity,
  MAX_COMPOSITE_TIMEOUT_SEC,
  MAX_RETRIES,
  MAX_STEPS,
} from "@onetake/contract";
import { atLine, invalidScript, Mistake } from "./mistake.ts";
import { readQuoted, refuseCurlyQuotes, type Token, tokenize } from "./tokens.ts";

const ANNOTATION = /^#\s*agent-device:target-v1(?=\s|$)/;
const CONTEXT_KEYS = ["timeout", "retries"];

export interface CommandLine {
  line: number;
  name: string;
  tokens: Token[];
  recorded?: ElementIdentity;
}

export interface Script {
  context: Map<string, number>;
  env: Map<string, string>;
  commands: CommandLine[];
}

/** Sorts a script's lines into its header and its commands. No variable is looked at. */
export function readLines(text: string): Script {
  const script: Script = { context: new Map(), env: new Map(), commands: [] };
  let recorded: ElementIdentity | undefined;
  // The empty line at the end shows up an annotation that nothing follows.
  for (const [index, untrimmed] of [...text.split(/\r\n?|\n/), ""].entries()) {
    const content = untrimmed.trim();
    const line = index + 1;
    if (recorded && /^(?:$|#|(?:context|env)(?:\s|$))/.test(content)) {
      throw invalidScript(line - 1, "A target-v1 comment needs a command on the very next line.");
    }
    if (content === "") continue;
    recorded = atLine(line, () => {
      if (content.startsWith("#")) return readAnnotation(content);
      readLine(script, content, line, recorded);
      return undefined;
    });
  }
  if (script.commands.length === 0) throw invalidScript(1, "The script has no commands.");
  return script;
}

function readLine(script: Script, content: string, line: number, recorded?: ElementIdentity): void {
  if (content.includes("\0") || content.includes("\uFFFD")) {
    throw new Mistake("The script is not UTF-8 text. Save it as UTF-8, not as UTF-16 or ANSI.");
  }
  const [name = ""] = content.split(/\s/, 1);
  const rest = content.slice(name.length).trimStart();
  if (name !== "context" && name !== "env") {
    if (script.commands.length === MAX_STEPS) {
      throw new Mistake(`A script has at most ${MAX_STEPS} commands.`);
    }
    script.commands.push({ line, name, tokens: tokenize(rest), recorded });
  } else if (script.commands.length > 0) {
    throw new Mistake(`${name} belongs above the first command.`);
  } else if (name === "env") {
    readEnv(script.env, rest);
  } else {
    readContext(script.context, rest);
  }
}

function readEnv(env: Script["env"], assignment: string): void {
  const key = /^[A-Z_][A-Z0-9_]*(?==)/.exec(assignment)?.[0];
  if (!key) throw new Mistake("Write it as: env KEY=VALUE, with a key of A to Z, digits and _.");
  if (key.startsWith("AD_")) throw new Mistake("Keys that start with AD_ are reserved.");
  if (env.has(key)) throw new Mistake(`${key.slice(0, 64)} is set twice.`);
  const value = assignment.slice(key.length + 1);
  refuseCurlyQuotes(value.charAt(0));
  const quoted = value.startsWith('"') ? readQuoted(value, 0) : undefined;
  if (quoted && quoted.end < value.length) throw new Mistake("Nothing may follow a quoted value.");
  env.set(key, quoted?.text ?? value);
}

function readContext(context: Script["context"], settings: string): void {
  const pairs = settings.matchAll(/(?<=^|\s)(\w+)=("[^"]*"|\S*)/g);
  const onThisLine = new Map(Array.from(pairs, ([, key = "", value = ""]) => [key, value]));
  for (const [key, value] of onThisLine) {
    if (!CONTEXT_KEYS.includes(key)) continue;
    if (context.has(key)) throw new Mistake(`The context's ${key} is set twice.`);
    context.set(key, contextValue(key, value));
  }
}

function contextValue(key: string, value: string): number {
  const [min, max] = key === "timeout" ? [1, MAX_COMPOSITE_TIMEOUT_SEC * 1000] : [0, MAX_RETRIES];
  if (!/^\d+$/.test(value) || Number(value) < min || Number(value) > max) {
    throw new Mistake(`The context's ${key} is a whole number from ${min} to ${max}.`);
  }
  return Number(value);
}

function readAnnotation(comment: string): ElementIdentity | undefined {
  if (!ANNOTATION.test(comment)) return undefined;
  const json = comment.replace(ANNOTATION, "");
  try {
    const { role, id, label } = JSON.parse(json);
    if ([role, id ?? "", label ?? ""].every((field) => typeof field === "string")) {
      return { role, id: id ?? undefined, label: label ?? undefined };
    }
  } catch {
    refuseCurlyQuotes(json);
  }
  throw new Mistake('A target-v1 comment holds JSON such as {"role":"button","label":"Save"}.');
}
