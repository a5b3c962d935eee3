/** The parts of OpenAPI 3.1 that the reference page shows. */
export interface OpenApi {
  info: { title: string; version: string; description?: string };
  paths: Record<string, Record<string, Operation>>;
  components?: { schemas?: Record<string, Schema> };
}

export interface Operation {
  summary?: string;
  description?: string;
  tags?: string[];
  parameters?: {
    name: string;
    in: string;
    required?: boolean;
    description?: string;
    schema?: Schema;
  }[];
  requestBody?: Body;
  responses?: Record<string, Body>;
}

export interface Body {
  description?: string;
  content?: Record<string, { schema?: Schema }>;
}

export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  const?: unknown;
  enum?: unknown[];
  default?: unknown;
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  oneOf?: Schema[];
  anyOf?: Schema[];
  allOf?: Schema[];
}

export function resolved(api: OpenApi, schema: Schema): Schema {
  const name = schema.$ref?.split("/").at(-1);
  return name ? { ...api.components?.schemas?.[name], ...schema } : schema;
}

export function typeName(api: OpenApi, given: Schema): string {
  const schema = resolved(api, given);
  const values = schema.const === undefined ? schema.enum : [schema.const];
  if (values) return values.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.items) return `array of ${typeName(api, schema.items)}`;
  const choices = (schema.oneOf ?? schema.anyOf)?.map((choice) => typeName(api, choice));
  return [...new Set(choices ?? [schema.type ?? "any JSON"].flat())].join(" | ");
}
