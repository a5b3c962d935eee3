import type { Client, Session } from "@onetake/client";
import { useEffect, useMemo } from "preact/hooks";
import { CodeBox } from "./code-box.tsx";
import { Ago, Badge, Problem } from "./elements.tsx";
import { History } from "./history.tsx";
import { useAction } from "./use-action.ts";
import { usePolled } from "./use-polled.ts";

export function SessionView({ client, sessionId }: { client: Client; sessionId: string }) {
  const handle = client.session(sessionId);
  const { value: session, problem } = usePolled(() => handle.info(), [client]);
  const [act, refusal] = useAction();
  if (!session) {
    return (
      <main>
        <Problem text={problem} />
      </main>
    );
  }

  const title = session.name ?? sessionId;
  const remove = async (): Promise<void> => {
    if (!confirm(`Delete ${title}? Its calls are cancelled, and its logins and files erased.`))
      return;
    await handle.delete();
    location.hash = "#/";
  };

  return (
    <main>
      <header>
        <div>
          <h1>
            {title}{" "}
            <Badge tone={session.status === "awake" ? "good" : "quiet"}>{session.status}</Badge>
          </h1>
          <Facts session={session} />
        </div>
        <button type="button" class="danger" onClick={() => act(remove)}>
          Delete session
        </button>
      </header>
      <Problem text={refusal ?? problem} />
      <div class="side-by-side">
        <CodeBox client={client} session={handle} />
        <figure class="card screen">
          {session.status === "awake" ? (
            <Screenshot client={client} sessionId={sessionId} />
          ) : (
            <p class="muted">Asleep. The next call wakes it, with its logins and tabs.</p>
          )}
        </figure>
      </div>
      <History client={client} sessionId={sessionId} />
    </main>
  );
}

function Facts({ session }: { session: Session }) {
  const { session_id, generation, viewport, last_used_at, tags = {} } = session;
  return (
    <ul class="facts muted">
      <li>
        <code>{session_id}</code>
      </li>
      <li>generation {generation}</li>
      <li>{`${viewport.width} × ${viewport.height}`}</li>
      <li>
        used <Ago time={last_used_at} />
      </li>
      {Object.entries(tags).map(([key, value]) => (
        <li key={key}>{`${key}: ${value}`}</li>
      ))}
    </ul>
  );
}

function Screenshot({ client, sessionId }: { client: Client; sessionId: string }) {
  const { value: jpeg, problem } = usePolled(
    () => client.session(sessionId).screenshot(),
    [client],
  );
  const url = useMemo(
    () => jpeg && URL.createObjectURL(new Blob([jpeg], { type: "image/jpeg" })),
    [jpeg],
  );
  useEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  if (!url) return <p class="muted">{problem ?? "Looking…"}</p>;
  return (
    <img src={url} alt="The session's active tab" class={problem && "stale"} title={problem} />
  );
}
