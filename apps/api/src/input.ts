import { Refusal, sessionAddress, UNSUPPORTED_OPTIONS } from "@onetake/contract";
import { parseIdempotencyKey } from "@onetake/idempotency";
import type { FastifyRequest } from "fastify";
import { z } from "zod";

const MAX_ISSUES = 5;
const MAX_FIELD_CHARS = 200;
const utf8 = new TextDecoder("utf-8", { fatal: true });

export function parseJson(bytes: Buffer): unknown {
  try {
    return bytes.length === 0 ? undefined : JSON.parse(utf8.decode(bytes));
  } catch (error) {
    throw new Refusal("invalid_json", {
      message: `The body is not valid JSON in UTF-8: ${(error as Error).message}`,
    });
  }
}

export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const parsed = schema.safeParse(input, { reportInput: true });
  if (parsed.success) return parsed.data;

  const issues = parsed.error.issues
    .flatMap(explain)
    .slice(0, MAX_ISSUES)
    .map(({ path, problem, unsupported }) => ({
      field: z.core.toDotPath(path).slice(0, MAX_FIELD_CHARS),
      problem,
      unsupported,
    }));
  throw new Refusal(
    issues.some(({ unsupported }) => unsupported) ? "unsupported_option" : "invalid_request",
    {
      message: issues.map(({ field, problem }) => `${field || "body"}: ${problem}`).join("; "),
      details: { fields: issues.map(({ field }) => field) },
    },
  );
}

interface Explanation {
  path: PropertyKey[];
  problem: string;
  unsupported?: boolean;
}

function explain(issue: z.core.$ZodIssue): Explanation[] {
  const unsupported = (path: PropertyKey[]): Explanation => ({
    path,
    problem: "this option of Kernel's API is not supported",
    unsupported: true,
  });
  if (issue.code === "unrecognized_keys") {
    return issue.keys.slice(0, MAX_ISSUES).map((key) => {
      const path = [...issue.path, key];
      const option = path.join(".").replace(/^browser\./, "");
      return UNSUPPORTED_OPTIONS.includes(option)
        ? unsupported(path)
        : { path, problem: "unknown field" };
    });
  }
  if (issue.path[0] === "stealth" && issue.input === true) return [unsupported(issue.path)];
  const isMissing = issue.code === "invalid_type" && issue.input === undefined;
  return [{ path: issue.path, problem: isMissing ? "is required" : issue.message }];
}

export function idempotencyKeyOf(headers: FastifyRequest["headers"]): string | undefined {
  const header = headers["idempotency-key"];
  if (header === undefined) return undefined;
  const key = parseIdempotencyKey(String(header));
  if (key === undefined) throw new Refusal("idempotency_key_invalid");
  return key;
}

export function param(request: FastifyRequest, name: string): string {
  return (request.params as Record<string, string>)[name] ?? "";
}

export function sessionAddressOf(request: FastifyRequest): string {
  return sessionAddress(param(request, "session"));
}

/** Ids are ours, so anything else is no call, and must not become part of a Redis key. */
export function callIdOf(request: FastifyRequest): string {
  const id = param(request, "call");
  if (!/^call_[0-9a-f]{32}$/.test(id)) throw new Refusal("call_not_found");
  return id;
}
