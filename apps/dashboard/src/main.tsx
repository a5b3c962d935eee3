import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type Access, forgetKey, hasKeyInLink, rememberedKey, signIn } from "./access.ts";
import { SignIn } from "./sign-in.tsx";
import { Workbench } from "./workbench.tsx";

function Dashboard({ initialKey }: { initialKey: string | null }) {
  const [access, setAccess] = useState<Access>();
  const [problem, setProblem] = useState<string>();
  const [resuming, setResuming] = useState(initialKey !== null);

  const tryKey = (key: string): Promise<void> =>
    signIn(key).then(setAccess, (error: Error) => setProblem(error.message));
  const signOut = (): void => {
    forgetKey();
    setProblem(undefined);
    setAccess(undefined);
  };

  useEffect(() => {
    if (initialKey !== null) void tryKey(initialKey).then(() => setResuming(false));
  }, [initialKey]);

  if (access) return <Workbench access={access} onSignOut={signOut} />;
  return resuming ? null : <SignIn problem={problem} onKey={tryKey} />;
}

// A sign-in link that is opened in this very tab loads no page by itself.
addEventListener("hashchange", () => hasKeyInLink() && location.reload());
render(<Dashboard initialKey={rememberedKey()} />, document.body);
