import { useState } from "preact/hooks";
import { Brand, Problem } from "./elements.tsx";

export function SignIn({ problem, onKey }: { problem?: string; onKey(key: string): unknown }) {
  const [key, setKey] = useState("");
  const submit = (event: Event): void => {
    event.preventDefault();
    onKey(key);
  };
  return (
    <form class="sign-in card" onSubmit={submit}>
      <Brand />
      <label>
        API key
        <input
          type="password"
          required
          autocomplete="off"
          value={key}
          onInput={(event) => setKey(event.currentTarget.value)}
        />
      </label>
      <Problem text={problem} />
      <button type="submit" class="primary">
        Sign in
      </button>
      <p class="muted">
        <code>onetake dev</code> prints its key. The admin key shows the workers. A key stays in
        this tab.
      </p>
    </form>
  );
}
