import type { Answer, BrowserSession, Client } from "@onetake/client";
import { useState } from "preact/hooks";
import { AnswerView } from "./answer-view.tsx";
import { Problem } from "./elements.tsx";
import { useAction } from "./use-action.ts";

const EXAMPLE = `await page.goto("https://example.com");\nreturn page.title();`;

/** Runs code on the session, or without one in a throwaway browser. */
export function CodeBox({ client, session }: { client: Client; session?: BrowserSession }) {
  const [code, setCode] = useState("");
  const [key, setKey] = useState("");
  const [asCell, setAsCell] = useState(false);
  const [running, setRunning] = useState<AbortController>();
  const [answer, setAnswer] = useState<Answer>();
  const [act, problem] = useAction();

  const run = async (): Promise<void> => {
    const call = new AbortController();
    const options = {
      signal: call.signal,
      idempotencyKey: key || undefined,
      raiseOnFailure: false,
    };
    setRunning(call);
    setAnswer(undefined);
    const browser: Pick<Client, "execute"> = session ?? client;
    const sent = session && asCell ? session.repl(code, options) : browser.execute(code, options);
    setAnswer(await sent.finally(() => setRunning(undefined)));
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    if (!running && code.trim()) act(run);
  };

  return (
    <form class="card code-box" aria-label="Run code" onSubmit={submit}>
      <textarea
        aria-label="Code"
        placeholder={EXAMPLE}
        spellcheck={false}
        value={code}
        onInput={(event) => setCode(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(event);
        }}
      />
      <div class="toolbar">
        <input
          aria-label="Idempotency key"
          placeholder="Idempotency key (optional)"
          value={key}
          onInput={(event) => setKey(event.currentTarget.value)}
        />
        {session ? (
          <label title="Variables last from one cell to the next">
            <input type="checkbox" checked={asCell} onChange={() => setAsCell(!asCell)} /> REPL
          </label>
        ) : (
          <span class="muted">in a throwaway browser</span>
        )}
        {running && (
          <button type="button" onClick={() => running.abort(new Error("Cancelled."))}>
            Stop
          </button>
        )}
        <button
          type="submit"
          class="primary"
          title="Ctrl+Enter"
          disabled={!!running || !code.trim()}
        >
          {running ? "Running…" : "Run"}
        </button>
      </div>
      {(problem || answer) && (
        <output>
          <Problem text={problem} />
          {answer && <AnswerView client={client} answer={answer} />}
        </output>
      )}
    </form>
  );
}
