import type { Client } from "@onetake/client";
import { useState } from "preact/hooks";
import { Badge, Problem } from "./elements.tsx";
import { useAction } from "./use-action.ts";
import { usePolled } from "./use-polled.ts";

export function SessionList({ client, selected }: { client: Client; selected?: string }) {
  const [query, setQuery] = useState("");
  const [act, refusal] = useAction();
  const { value: page, problem } = usePolled(
    () => client.sessions.list({ query: query || undefined }),
    [client, query],
  );
  const exists = page?.items.some(({ name }) => name?.toLowerCase() === query.toLowerCase());

  const open = (event: Event): void => {
    event.preventDefault();
    act(async () => {
      location.hash = `#/sessions/${(await client.sessions.open(query)).address}`;
      setQuery("");
    });
  };

  return (
    <section class="sessions" aria-label="Sessions">
      <h2>Sessions</h2>
      <form onSubmit={open}>
        <input
          type="search"
          required
          aria-label="Find or create a session"
          placeholder="Find or create…"
          value={query}
          onInput={(event) => setQuery(event.currentTarget.value)}
        />
        {query && !exists && <button type="submit">Create</button>}
      </form>
      <Problem text={refusal ?? problem} />
      {page?.items.map(({ session_id, name, status, pending_calls }) => (
        <a
          key={session_id}
          href={`#/sessions/${session_id}`}
          aria-current={session_id === selected}
        >
          <span class={`dot ${status}`} title={status} />
          <span class="name">{name ?? session_id}</span>
          {pending_calls > 0 && <Badge tone="busy">{pending_calls}</Badge>}
        </a>
      ))}
      {page?.items.length === 0 && !query && (
        <p class="muted">None yet. Type a name to make one.</p>
      )}
      {page?.next_offset !== undefined && <p class="muted">Search to find the others.</p>}
    </section>
  );
}
