import { Fragment, render } from "preact";
import { Badge, Brand, type Tone } from "../elements.tsx";
import { Field, Fields, Folded, Prose } from "./fields.tsx";
import type { Body, OpenApi, Operation } from "./openapi.ts";

const METHOD_TONES: Record<string, Tone> = {
  get: "busy",
  post: "good",
  put: "warn",
  delete: "bad",
};

interface Route extends Operation {
  method: string;
  path: string;
  anchor: string;
}

function Reference({ api }: { api: OpenApi }) {
  const routes = Object.entries(api.paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, operation]): Route => {
      return { ...operation, method, path, anchor: method + path.replace(/\W+/g, "-") };
    }),
  );
  const groups = [...new Set(routes.map(groupOf))];
  const routesOf = (group: string): Route[] => routes.filter((route) => groupOf(route) === group);
  return (
    <div class="frame reference">
      <nav class="rail">
        <Brand />
        {groups.map((group) => (
          <Fragment key={group}>
            <h2>{group}</h2>
            {routesOf(group).map(({ anchor, method, path }) => (
              <a key={anchor} href={`#${anchor}`} title={path}>
                <small>{method.toUpperCase()}</small>
                <span class="name">{path.replace(/^\/browsers\/\{\w+\}\//, "…/")}</span>
              </a>
            ))}
          </Fragment>
        ))}
      </nav>
      <main>
        <header>
          <div>
            <h1>API reference</h1>
            <p class="muted">
              <Prose text={api.info.description} />
            </p>
          </div>
          <a href="openapi.json">openapi.json</a>
        </header>
        {groups.flatMap(routesOf).map((route) => (
          <RouteView key={route.anchor} api={api} route={route} />
        ))}
      </main>
    </div>
  );
}

function groupOf({ tags }: Route): string {
  return tags?.[0] ?? "Routes";
}

function RouteView({ api, route }: { api: OpenApi; route: Route }) {
  const { method, path, anchor, parameters = [], requestBody, responses = {} } = route;
  return (
    <section class="card route" id={anchor}>
      <h2>
        <Badge tone={METHOD_TONES[method] ?? "quiet"}>{method.toUpperCase()}</Badge>{" "}
        <code>{path}</code>
      </h2>
      <p>
        <Prose text={route.summary} /> <Prose text={route.description} />
      </p>
      {parameters.length > 0 && <h3>Parameters</h3>}
      <dl class="fields">
        {parameters.map(
          ({ name, required, schema, description = schema?.description, in: place }) => (
            <Field
              key={name}
              api={api}
              name={name}
              required={required}
              schema={{ ...schema, description: `In the ${place}. ${description ?? ""}` }}
            />
          ),
        )}
      </dl>
      {requestBody && <h3>Body</h3>}
      {requestBody && <BodyView api={api} body={requestBody} />}
      <h3>Answers</h3>
      {Object.entries(responses).map(([status, body]) => (
        <Folded key={status} title={<Prose text={`\`${status}\` ${body.description ?? ""}`} />}>
          <BodyView api={api} body={body} />
        </Folded>
      ))}
    </section>
  );
}

function BodyView({ api, body: { content = {} } }: { api: OpenApi; body: Body }) {
  const schema = content["application/json"]?.schema;
  if (schema) return <Fields api={api} schema={schema} />;
  return <p class="muted">{Object.keys(content).join(", ") || "No body."}</p>;
}

const api: OpenApi = await (await fetch("openapi.json")).json();
render(<Reference api={api} />, document.body);
document.getElementById(location.hash.slice(1))?.scrollIntoView();
