import { createHash } from "node:crypto";
import { type PlannedStep, step, typedTexts } from "@onetake/contract";
import { Arguments } from "./arguments.ts";
import { COMMANDS } from "./commands.ts";
import { type CommandLine, readLines } from "./lines.ts";
import { atLine, Mistake } from "./mistake.ts";
import { redact } from "./redaction.ts";
import { Variables } from "./variables.ts";

export interface PlanOptions {
  /** These win over the script's `env` lines. */
  variables: Record<string, string>;
  sessionName?: string;
  path?: string;
  /** The most that the script may grow to as its variables are filled in. */
  maxBytes: number;
}

export interface Plan {
  /** One for each command: step `n` of an answer is `steps[n - 1]`. */
  steps: PlannedStep[];
  planDigest: string;
  /** The values of variables, and typed text. */
  secrets: string[];
  timeoutMs?: number;
  retries?: number;
}

/** Turns `.ad` text into steps, or throws a `Refusal`: `script_invalid` with its line, or `too_large`. */
export function planScript(text: string, options: PlanOptions): Plan {
  const { context, env, commands } = readLines(text);
  const variables = new Variables(
    new Map([...env, ...Object.entries(options.variables)]),
    { AD_SESSION: options.sessionName ?? "", AD_FILENAME: options.path ?? "" },
    options.maxBytes - Buffer.byteLength(text),
  );
  const steps = commands.map((command) => atLine(command.line, () => plan(command, variables)));
  const secrets = new Set([...variables.secrets, ...env.values(), ...typedTexts(steps)]);
  secrets.delete("");
  return {
    steps,
    planDigest: digestOf(commands),
    secrets: [...secrets],
    timeoutMs: context.get("timeout"),
    retries: context.get("retries"),
  };
}

function plan({ line, name, tokens, recorded }: CommandLine, variables: Variables): PlannedStep {
  const command = COMMANDS.get(name);
  if (!command) {
    const shown = /^[a-z-]{1,32}$/i.test(name) ? redact(name, [...variables.secrets]) : "This";
    throw new Mistake(
      `${shown} is not a command that runs in a browser. Those are: ${[...COMMANDS.keys()].join(", ")}.`,
    );
  }
  const args = new Arguments(tokens, variables, command.usage);
  const { query, recorded: labelled, ...fields } = command.read(args);
  if (args.count > 0) args.misused();

  // The schema asks for a target, which a query is in all but form.
  const checked = step.safeParse(query ? { ...fields, selector: "query" } : fields);
  if (!checked.success) {
    const problems = checked.error.issues.map(
      ({ path, message }) => `${path.join(".")}: ${message}`,
    );
    throw new Mistake(`${problems.join("; ")}. Write it as: ${command.usage}`);
  }
  if (query && "selector" in checked.data) checked.data.selector = undefined;
  return { name, line, step: checked.data, query, recorded: recorded ?? labelled };
}

/** Comments, blank lines and the header may change under a resumed replay. Its steps may not. */
function digestOf(commands: CommandLine[]): string {
  const written = commands.map(({ name, tokens, recorded }) => [name, tokens, recorded]);
  return createHash("sha256").update(JSON.stringify(written)).digest("hex");
}
