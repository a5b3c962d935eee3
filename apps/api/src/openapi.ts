import { acceptedCall, errorBody } from "@onetake/contract";
import type { FastifyInstance, RouteOptions } from "fastify";
import { z } from "zod";

export interface RouteDocs {
  summary: string;
  query?: z.ZodObject;
  body?: z.ZodType;
  takesBytes?: boolean;
  response?: z.ZodType;
  /** The media type of a response that is not JSON. */
  bytes?: string;
  status?: number;
  isCall?: boolean;
  /** Needs no key. */
  isOpen?: boolean;
}

declare module "fastify" {
  interface FastifyContextConfig {
    docs?: RouteDocs;
  }
}

const BINARY = { schema: { type: "string", format: "binary" } };
const KEY_HEADER = {
  name: "Idempotency-Key",
  in: "header",
  description: "A repeat of the request with the same key gets the first one's answer.",
  schema: { type: "string", minLength: 1, maxLength: 255 },
};
const PREFER_HEADER = {
  name: "Prefer",
  in: "header",
  description: "`respond-async` answers 202 at once.",
  schema: { type: "string" },
};

export function documented(
  summary: string,
  docs: Omit<RouteDocs, "summary"> = {},
): { config: { docs: RouteDocs } } {
  return { config: { docs: { summary, ...docs } } };
}

/** Serves `/openapi.json`, made from the schemas of the routes that are added after this. */
export function openApiRoute(app: FastifyInstance, version: string): void {
  const routes: RouteOptions[] = [];
  let document: object | undefined;
  app.addHook("onRoute", (route) => {
    if (route.method !== "HEAD") routes.push(route);
  });
  app.get("/openapi.json", async () => {
    document ??= openApiDocument(routes, version);
    return document;
  });
}

function openApiDocument(routes: RouteOptions[], version: string): object {
  const paths: Record<string, object> = {};
  for (const { url, method, config } of routes) {
    if (!config?.docs) continue;
    const path = url.replace(/:(\w+)/g, "{$1}").replace("*", "{name}");
    paths[path] = {
      ...paths[path],
      [String(method).toLowerCase()]: operation(path, String(method), config.docs),
    };
  }
  return {
    openapi: "3.1.0",
    info: {
      title: "Onetake",
      version,
      description: "Runs browser code at most once.",
      license: { name: "MIT", identifier: "MIT" },
    },
    security: [{ apiKey: [] }],
    paths,
    components: {
      securitySchemes: { apiKey: { type: "http", scheme: "bearer" } },
      schemas: { Error: jsonSchema(errorBody, "output") },
    },
  };
}

function operation(path: string, method: string, docs: RouteDocs): object {
  const query = docs.query && jsonSchema(docs.query, "input").properties;
  const parameters = [
    ...[...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: { type: "string" },
    })),
    ...Object.entries(query ?? {}).map(([name, schema]) => ({ name, in: "query", schema })),
    ...(method === "POST" && docs.body ? [KEY_HEADER] : []),
    ...(docs.isCall ? [PREFER_HEADER] : []),
  ];
  const takes = docs.takesBytes
    ? { "application/octet-stream": BINARY }
    : docs.body && json(docs.body, "input");
  const gives = docs.bytes
    ? { [docs.bytes]: BINARY }
    : docs.response && json(docs.response, "output");
  const error = { "application/json": { schema: { $ref: "#/components/schemas/Error" } } };
  return {
    summary: docs.summary,
    tags: [docs.isCall ? "Running code" : topicOf(path)],
    security: docs.isOpen ? [] : undefined,
    parameters,
    requestBody: takes && { content: takes },
    responses: {
      [docs.status ?? 200]: {
        description: docs.isCall ? "The call started, whether it succeeded or not." : "Done.",
        content: gives,
      },
      ...(docs.isCall && {
        202: {
          description: "The call is asynchronous or deferred.",
          content: json(acceptedCall, "output"),
        },
      }),
      default: { description: "A refusal.", content: error },
    },
  };
}

function topicOf(path: string): string {
  if (path.includes("/files")) return "Files";
  if (path.startsWith("/browsers")) return "Sessions";
  return path.startsWith("/calls") ? "Calls" : "Operations";
}

function json(schema: z.ZodType, io: "input" | "output"): object {
  return { "application/json": { schema: jsonSchema(schema, io) } };
}

function jsonSchema(schema: z.ZodType, io: "input" | "output"): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  return rest;
}
