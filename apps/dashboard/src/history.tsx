import type { CallState, Client } from "@onetake/client";
import { useState } from "preact/hooks";
import { CallRow } from "./call-row.tsx";
import { Headings, Problem } from "./elements.tsx";
import { usePolled } from "./use-polled.ts";

const PAGE_SIZE = 25;
const STATES: CallState[] = ["running", "queued", "deferred", "settled", "released"];

export function History({ client, sessionId }: { client: Client; sessionId?: string }) {
  const [state, setState] = useState<CallState>();
  const [offset, setOffset] = useState(0);
  const { value: page, problem } = usePolled(
    () => client.calls.list({ session: sessionId, state, offset, limit: PAGE_SIZE }),
    [client, state, offset],
  );
  const older = page?.next_offset;
  const where = sessionId ? [] : ["Session"];
  const headings = [
    "Outcome",
    "Kind",
    ...where,
    "Key",
    "Attempts",
    "Replays",
    "Durability",
    "Took",
    "When",
    "",
  ];

  return (
    <section class="card" aria-label="History">
      <div class="toolbar">
        <h2>History</h2>
        <select
          aria-label="State"
          onChange={({ currentTarget }) => {
            setState(STATES.find((name) => name === currentTarget.value));
            setOffset(0);
          }}
        >
          <option>any state</option>
          {STATES.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <button
          type="button"
          disabled={offset === 0}
          onClick={() => setOffset(Math.max(0, offset - PAGE_SIZE))}
        >
          Newer
        </button>
        <button
          type="button"
          disabled={older === undefined}
          onClick={() => setOffset(older ?? offset)}
        >
          Older
        </button>
      </div>
      <Problem text={problem} />
      <table>
        <Headings names={headings} />
        <tbody>
          {page?.items.map((call) => (
            <CallRow key={call.call_id} client={client} call={call} showsSession={!sessionId} />
          ))}
        </tbody>
      </table>
      {page?.items.length === 0 && <p class="empty muted">No calls here yet.</p>}
    </section>
  );
}
