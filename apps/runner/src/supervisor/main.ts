import { setFlagsFromString } from "node:v8";
import { DEFAULT_EXECUTOR } from "@onetake/contract";
import { sleep } from "@onetake/deadline";
import {
  type BootConfig,
  Channel,
  DONE,
  type SupervisorMethods,
  type WorkerMethods,
} from "@onetake/wire";
import { openChannelSocket } from "../channel-socket.ts";
import { setStage } from "./stage.ts";
import { Supervisor, type Worker } from "./supervisor.ts";

const IDLE_CHECK_MS = 20;

// After one burst of calls, V8 would keep 30 MB of nursery for garbage that dies young anyway.
setFlagsFromString("--semi-space-growth-factor=1");

let booted: Supervisor | undefined;
const parts = new Map<string, Buffer>();
const socket = openChannelSocket();

function supervisor(): Supervisor {
  if (!booted) throw new Error("The sandbox has not booted");
  return booted;
}

async function boot(config: BootConfig): Promise<void> {
  const stage = await setStage(config, (changes, bytes) =>
    worker.notify("changed", changes, bytes),
  );
  booted = new Supervisor(stage, worker);
  await booted.prepare(DEFAULT_EXECUTOR, false);
  void stage.cdp.closed.then(leaveOnceIdle);
}

/** The calls that are running still get to say that the browser died. */
async function leaveOnceIdle(): Promise<void> {
  supervisor().stopAll();
  do await sleep(IDLE_CHECK_MS);
  while (supervisor().isBusy);
  socket.end(() => process.exit(1));
}

function done(work: unknown): Promise<typeof DONE> {
  return Promise.resolve(work).then(() => DONE);
}

const worker: Worker = new Channel<WorkerMethods, SupervisorMethods>(socket, {
  boot: (config) => done(boot(config)),
  putPart: ({ name }, bytes) => done(parts.set(name, bytes)),
  open: (options) =>
    done(
      supervisor()
        .open(options, parts)
        .finally(() => parts.clear()),
    ),
  prepare: ({ lane, throwaway }) => done(supervisor().prepare(lane, throwaway)),
  run: (run, task) => supervisor().run(run, task),
  stop: ({ callId, failure }) => done(supervisor().stop(callId, failure)),
  collect: () => done(supervisor().collect()),
  retireExecutor: ({ name, closeTab }) => done(supervisor().retire(name, closeTab)),
  redact: (texts) => ({ value: texts.map((text) => supervisor().services.secrets.redact(text)) }),
  tabs: () => ({ value: supervisor().services.describeTabs() }),
  screenshot: async () => ({ value: null, bytes: await supervisor().screenshot() }),
  readFile: ({ name, offset }) => {
    const { size, bytes } = supervisor().stage.folder.read(name, offset);
    return { value: { size }, bytes };
  },
  writeFile: ({ name, offset, last }, bytes) =>
    done(supervisor().stage.folder.write(name, offset, last, bytes)),
  removeFile: ({ name }) => done(supervisor().stage.folder.remove(name)),
});

// Chromium and the executors end with their pipes.
void worker.closed.then(() => process.exit(0));
// A command that lost its race with a closing tab is no reason to take the session down.
process.on("unhandledRejection", (reason) => console.error(reason));
