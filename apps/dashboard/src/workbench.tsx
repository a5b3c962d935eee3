import { useEffect, useState } from "preact/hooks";
import type { Access } from "./access.ts";
import { CodeBox } from "./code-box.tsx";
import { Brand } from "./elements.tsx";
import { History } from "./history.tsx";
import { SessionList } from "./session-list.tsx";
import { SessionView } from "./session-view.tsx";
import { Workers } from "./workers.tsx";

export function Workbench({ access, onSignOut }: { access: Access; onSignOut(): void }) {
  const { client, tenant, admin } = access;
  const hash = useHash();
  const sessionId = /^#\/sessions\/([\w-]+)$/.exec(hash)?.[1];
  const showsWorkers = !tenant || (admin && hash === "#/workers");

  return (
    <div class="frame">
      <nav class="rail">
        <Brand />
        {tenant && (
          <a href="#/" aria-current={!showsWorkers && !sessionId}>
            All calls
          </a>
        )}
        {admin && (
          <a href="#/workers" aria-current={showsWorkers}>
            Workers
          </a>
        )}
        {tenant && <SessionList client={client} selected={sessionId} />}
        <footer>
          <a href="docs">API reference</a>
          <button type="button" class="link" onClick={onSignOut}>
            Sign out
          </button>
        </footer>
      </nav>
      {showsWorkers ? (
        <Workers client={client} />
      ) : sessionId ? (
        <SessionView key={sessionId} client={client} sessionId={sessionId} />
      ) : (
        <main>
          <header>
            <h1>All calls</h1>
          </header>
          <CodeBox client={client} />
          <History client={client} />
        </main>
      )}
    </div>
  );
}

function useHash(): string {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return hash;
}
