import type { Client } from "@onetake/client";
import { Ago, Badge, Headings, Problem } from "./elements.tsx";
import { usePolled } from "./use-polled.ts";

export function Workers({ client }: { client: Client }) {
  const { value: workers, problem } = usePolled(() => client.workers(), [client]);
  return (
    <main>
      <header>
        <h1>Workers</h1>
      </header>
      <Problem text={problem} />
      <section class="card" aria-label="Workers">
        <table>
          <Headings
            names={[
              "State",
              "Worker",
              "Host",
              "Sessions / slots",
              "Running calls",
              "Started",
              "Last seen",
            ]}
          />
          <tbody>
            {workers?.map((worker) => (
              <tr key={worker.worker_id}>
                <td>
                  <Badge tone={worker.state === "ready" ? "good" : "warn"}>{worker.state}</Badge>
                </td>
                <td>
                  <code>{worker.worker_id}</code>
                </td>
                <td>
                  {worker.host} <span class="muted">pid {worker.pid}</span>
                </td>
                <td>
                  <meter max={worker.slots} value={worker.sessions} /> {worker.sessions} /{" "}
                  {worker.slots}
                </td>
                <td>{worker.running_calls}</td>
                <td class="muted">
                  <Ago time={worker.started_at} />
                </td>
                <td class="muted">
                  <Ago time={worker.last_seen_at} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
        {workers?.length === 0 && <p class="empty muted">No worker is up. Calls wait for one.</p>}
      </section>
    </main>
  );
}
