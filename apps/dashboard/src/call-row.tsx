import type { CallStatus, Client, Durability, HistoryEntry } from "@onetake/client";
import { useState } from "preact/hooks";
import { AnswerView } from "./answer-view.tsx";
import { Ago, Badge, duration, Problem, type Tone } from "./elements.tsx";
import { useAction } from "./use-action.ts";

const DURABILITY_TONES: Record<Durability, Tone> = {
  none: "quiet",
  saved: "good",
  queued: "warn",
  unsaved: "warn",
  unknown: "warn",
};

interface CallProps {
  client: Client;
  call: HistoryEntry;
}

export function CallRow({ client, call, showsSession }: CallProps & { showsSession: boolean }) {
  const [open, setOpen] = useState(false);
  const [act, problem] = useAction();
  const { call_id, state, session_id, durability, duration_ms } = call;
  const pending = state !== "settled" && state !== "released";
  return (
    <>
      <tr>
        <td>
          <Outcome call={call} />
        </td>
        <td>{call.kind}</td>
        {showsSession && (
          <td class="clipped">
            {session_id ? (
              <a href={`#/sessions/${session_id}`}>{call.session_name ?? session_id}</a>
            ) : (
              <span class="muted">throwaway</span>
            )}
          </td>
        )}
        <td class="clipped" title={call.idempotency_key}>
          <code>{call.idempotency_key}</code>
        </td>
        <td>{mostAttempts(call) || ""}</td>
        <td title="Repeats that were given this call's answer">{call.replays || ""}</td>
        <td>{durability && <Badge tone={DURABILITY_TONES[durability]}>{durability}</Badge>}</td>
        <td>{duration_ms !== undefined && duration(duration_ms)}</td>
        <td class="muted">
          <Ago time={call.created_at} />
        </td>
        <td class="actions">
          {pending && (
            <button
              type="button"
              class="link danger"
              onClick={() => act(() => client.calls.cancel(call_id))}
            >
              Cancel
            </button>
          )}
          <button type="button" class="link" aria-expanded={open} onClick={() => setOpen(!open)}>
            Details
          </button>
        </td>
      </tr>
      {(open || problem) && (
        <tr class="details">
          <td colSpan={showsSession ? 10 : 9}>
            <Problem text={problem} />
            <Details client={client} call={call} />
          </td>
        </tr>
      )}
    </>
  );
}

/** Of the call, or of the step that took the most. */
function mostAttempts({ attempts = [] }: HistoryEntry): number {
  const byStep = new Map<number | undefined, number>();
  for (const { step } of attempts) byStep.set(step, (byStep.get(step) ?? 0) + 1);
  return Math.max(0, ...byStep.values());
}

function Outcome({ call }: { call: HistoryEntry }) {
  switch (call.state) {
    case "settled":
      return <Badge tone={call.success ? "good" : "bad"}>{call.error_code ?? "success"}</Badge>;
    case "released":
      return <Badge tone="quiet">not run: {call.released_because ?? "released"}</Badge>;
    default:
      return <Badge tone="busy">{call.state}</Badge>;
  }
}

function Details({ client, call }: CallProps) {
  const [status, setStatus] = useState<CallStatus>();
  const [act, problem] = useAction();
  const { call_id, executor, queued_ms, attempts = [] } = call;
  // Only on request: an answer that has been read may be dropped for space.
  const read = async (): Promise<void> => setStatus(await client.calls.get(call_id));
  return (
    <div class="answer">
      <ul class="facts muted">
        <li>
          <code>{call_id}</code>
        </li>
        {executor && <li>executor: {executor}</li>}
        {call.asynchronous && <li>asynchronous</li>}
        {queued_ms !== undefined && <li>queued for {duration(queued_ms)}</li>}
        {call.state === "settled" && !status && (
          <li>
            <button type="button" class="link" onClick={() => act(read)}>
              Show the answer
            </button>
          </li>
        )}
      </ul>
      <ol class="attempts" aria-label="Attempts">
        {attempts.map(({ step, success, error, duration_ms }, index) => (
          <li key={index}>
            <Badge tone={success ? "good" : "bad"}>{success ? "passed" : "failed"}</Badge>
            <span class="muted">{`${step ? `step ${step}, ` : ""}${duration(duration_ms)}`}</span>
            <code>{error}</code>
          </li>
        ))}
      </ol>
      <Problem text={problem ?? status?.error?.message ?? (status ? undefined : call.error)} />
      {status?.response && <AnswerView client={client} answer={status.response} />}
    </div>
  );
}
