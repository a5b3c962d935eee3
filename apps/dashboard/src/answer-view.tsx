import type { Answer, Client, StoredFile } from "@onetake/client";
import { Badge, duration, Problem } from "./elements.tsx";
import { useAction } from "./use-action.ts";

/** A 16 MiB result would freeze the page. */
const MAX_SHOWN_CHARS = 100_000;

export function AnswerView({ client, answer }: { client: Client; answer: Answer }) {
  const {
    success,
    error_code,
    duration_ms,
    durability,
    restored,
    content = [],
    files = [],
  } = answer;
  const value = answer.result ?? answer.data ?? answer.results;
  const [act, problem] = useAction();
  return (
    <div class="answer">
      <ul class="facts muted">
        <li>
          <Badge tone={success ? "good" : "bad"}>{error_code ?? "success"}</Badge>
        </li>
        <li>{duration(duration_ms)}</li>
        {durability && <li>durability: {durability}</li>}
        {answer.dispatched && <li>dispatched: {answer.dispatched}</li>}
        {restored && <li>restored</li>}
        {files.map((file) => (
          <li key={file.name}>
            <button type="button" class="link" onClick={() => act(() => save(client, file))}>
              {file.name}
            </button>
          </li>
        ))}
      </ul>
      <Problem tone="warn" text={answer.warning} />
      <Problem text={problem ?? answer.error} />
      <Text text={answer.stdout} />
      {content.map((item, index) =>
        item.type === "text" ? (
          <Text key={index} text={item.text} />
        ) : (
          <img
            key={index}
            src={`data:${item.mime_type};base64,${item.data_b64}`}
            alt="From the cell"
          />
        ),
      )}
      <Text text={JSON.stringify(value ?? undefined, null, 2)} />
      <Text muted text={answer.stderr ?? answer.stack} />
      <Text muted text={answer.hint} />
    </div>
  );
}

function Text({ text, muted }: { text?: string; muted?: boolean }) {
  if (!text) return null;
  const more = text.length > MAX_SHOWN_CHARS && `\n… ${text.length} characters in all`;
  return (
    <pre class={muted ? "muted" : undefined}>
      {text.slice(0, MAX_SHOWN_CHARS)}
      {more}
    </pre>
  );
}

async function save(client: Client, file: StoredFile): Promise<void> {
  // Bytes of no type: a user's file must never open as a page of this origin.
  const blob = new Blob([await client.download(file)], { type: "application/octet-stream" });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = file.name;
  link.click();
  URL.revokeObjectURL(link.href);
}
