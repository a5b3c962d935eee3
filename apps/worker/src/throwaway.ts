import type { Hold } from "./holds.ts";
import { FileSaver } from "./keeping/file-saver.ts";
import { Keeper } from "./keeping/keeper.ts";
import type { Sandbox } from "./sandbox/index.ts";
import type { ShiftContext } from "./shift-context.ts";
import { Stage } from "./stage.ts";

/** Sees a throwaway call that this worker has taken through to its end. */
export async function runThrowaway(
  shift: ShiftContext,
  call: string,
  tenant: string,
  hold: Hold,
): Promise<void> {
  const { store, pool, config } = shift;
  const request = { call, worker: shift.workerId, token: hold.token };

  let sandbox: Sandbox;
  try {
    sandbox = await pool.takeForThrowaway(tenant);
  } catch (err) {
    if (!shift.isDraining) config.log.error({ err }, "No browser could be started for a call");
    return store.runs.giveBack(request, shift.isDraining ? undefined : "browser_unavailable");
  }

  const files = new FileSaver(store, sandbox, { tenant, call, token: hold.token }, config.limits);
  const stage = new Stage(shift, sandbox, new Keeper(files, undefined, config.log));
  let isReusable = false;
  try {
    const start = shift.isDraining ? undefined : await store.runs.start(request);
    if (start?.outcome !== "started") {
      isReusable = true;
      return await store.runs.giveBack(request);
    }
    const { ending, report } = await stage.perform(start, hold);
    // Whatever the code left running must be dead before the answer says that the call is over.
    if (report.spent) await sandbox.destroy();
    await store.runs.settle(start.call, ending);
    isReusable = !report.spent;
  } finally {
    stage.close();
    if (isReusable && !shift.isDraining) pool.keepAsSpare(tenant, sandbox);
    else await sandbox.destroy();
  }
}
