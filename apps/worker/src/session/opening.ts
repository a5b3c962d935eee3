import { Deadline } from "@onetake/deadline";
import type { Placement, SessionBrowser } from "@onetake/store";
import { FileSaver } from "../keeping/file-saver.ts";
import { Keeper } from "../keeping/keeper.ts";
import { StateSaver } from "../keeping/state-saver.ts";
import type { ShiftContext } from "../shift-context.ts";
import { Stage } from "../stage.ts";

const RESTORE_MS = 90_000;

/** Gives a session a sandbox, with its files in place and its saved state back in the browser. */
export async function openSession(
  shift: ShiftContext,
  placement: Placement,
  browser: SessionBrowser,
): Promise<Stage> {
  const { store, config } = shift;
  const { id: session, tenant, epoch } = placement;
  const folder = { tenant, session, epoch };
  const [parts, stored] = await Promise.all([
    store.sessions.readState(session),
    store.files.list(folder),
  ]);
  const sandbox = await shift.pool.takeUnused();

  const files = new FileSaver(store, sandbox, folder, config.limits);
  const state = new StateSaver(store, placement, parts, config.limits.stateBytes);
  const stage = new Stage(shift, sandbox, new Keeper(files, state, config.log.child({ session })));
  const { proxy, ...options } = browser;
  try {
    sandbox.useUpstream(proxy);
    // Before the tabs load, since one may show a file.
    await files.mirror(async () => stored && { files: stored });
    for (const [name, bytes] of parts) sandbox.channel.notify("putPart", { name }, bytes);
    await new Deadline(RESTORE_MS, "Restoring the session").race(
      sandbox.channel.request("open", options),
    );
    return stage;
  } catch (error) {
    stage.close();
    await sandbox.destroy();
    throw error;
  }
}
