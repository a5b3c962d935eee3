import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type OpenApi, resolved, type Schema, typeName } from "./openapi.ts";

interface SchemaProps {
  api: OpenApi;
  schema: Schema;
}

/** Text in which `backticks` mark code. */
export function Prose({ text = "" }: { text?: string }) {
  return (
    <>
      {text
        .split("`")
        .map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece))}
    </>
  );
}

/** Its content is built only once it is opened. */
export function Folded({
  title,
  children,
}: {
  title: ComponentChildren;
  children: ComponentChildren;
}) {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{title}</summary>
      {open && children}
    </details>
  );
}

export function Fields({ api, schema: given }: SchemaProps) {
  const schema = resolved(api, given);
  if (schema.items) return <Fields api={api} schema={schema.items} />;
  const choices = (schema.oneOf ?? schema.anyOf ?? []).filter((choice) => hasFields(api, choice));
  return (
    <dl class="fields">
      {Object.entries(schema.properties ?? {}).map(([name, field]) => (
        <Field
          key={name}
          api={api}
          name={name}
          schema={field}
          required={schema.required?.includes(name)}
        />
      ))}
      {schema.allOf?.map((part, index) => (
        <Fields key={index} api={api} schema={part} />
      ))}
      {choices.map((choice, index) => (
        <Folded key={index} title={<Choice api={api} schema={choice} />}>
          <Fields api={api} schema={choice} />
        </Folded>
      ))}
    </dl>
  );
}

export function Field({
  api,
  name,
  schema: given,
  required,
}: SchemaProps & { name: string; required?: boolean }) {
  const schema = resolved(api, given);
  return (
    <div>
      <dt>
        <code>{name}</code>
        {required && <small>required</small>}
      </dt>
      <dd>
        <span class="muted">
          {typeName(api, schema)}
          {schema.default !== undefined && `, by default ${JSON.stringify(schema.default)}`}
        </span>{" "}
        <Prose text={schema.description} />
        {hasFields(api, schema) && (
          <Folded title="Fields">
            <Fields api={api} schema={schema} />
          </Folded>
        )}
      </dd>
    </div>
  );
}

/** One of several shapes, named by the field that tells them apart. */
function Choice({ api, schema: given }: SchemaProps) {
  const { properties = {}, description } = resolved(api, given);
  const tag = Object.values(properties).find((field) => field.const !== undefined);
  return (
    <>
      <code>{String(tag?.const ?? "object")}</code> <Prose text={description} />
    </>
  );
}

function hasFields(api: OpenApi, given: Schema): boolean {
  const { properties, items, oneOf = [], anyOf = [], allOf = [] } = resolved(api, given);
  const inner = [...(items ? [items] : []), ...oneOf, ...anyOf, ...allOf];
  return properties !== undefined || inner.some((schema) => hasFields(api, schema));
}
