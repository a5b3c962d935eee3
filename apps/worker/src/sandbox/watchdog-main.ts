// A process beside each worker that goes on when the worker is frozen or dead.
import { Loop } from "@onetake/deadline";
import { removeWorker } from "./leftovers.ts";
import { PATROL_MS, Patrol } from "./patrol.ts";

const [workerFolder = "", memoryBytes] = process.argv.slice(2);

// A service manager signals every process at once. We are needed until the worker has drained.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
for (const output of [process.stdout, process.stderr]) output.on("error", () => {});

const patrol = new Patrol(workerFolder, Number(memoryBytes));
const rounds = new Loop(PATROL_MS, async () => patrol.round(), console.error);

// The worker never writes to this pipe. The kernel closes it when the worker ends.
process.stdin.resume().on("close", async () => {
  await rounds.stop();
  await removeWorker(workerFolder);
});
process.stdout.write("watching\n");
