import { Deadline, sleep } from "@onetake/deadline";
import { Child } from "@onetake/process";
import type { Logger } from "pino";

const START_MS = 30_000;
const RESTART_PAUSE_MS = 100;

/** Keeps one watchdog process running for a worker. */
export class Watchdog {
  private readonly args: string[];
  private readonly log: Logger;
  private child: Child;
  private stopped = false;

  constructor(bundle: string, workerFolder: string, memoryBytes: number, log: Logger) {
    this.args = [bundle, workerFolder, `${memoryBytes}`];
    this.log = log;
    this.child = this.spawn();
  }

  /** Resolves once the first process is on its rounds. */
  started(): Promise<void> {
    const { child } = this;
    return new Deadline(START_MS, "Starting the watchdog").race(
      new Promise((resolve, reject) => {
        child.process.stdout?.once("data", () => resolve());
        void child.exited.then(({ description }) =>
          reject(new Error(`The watchdog did not start (${description}): ${child.stderrTail}`)),
        );
      }),
    );
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.child.kill();
  }

  private spawn(): Child {
    const child = new Child(process.execPath, this.args, { cwd: "/", env: {}, stdio: "pipe" });
    void child.exited.then(async ({ description }) => {
      if (this.stopped) return;
      this.log.error({ stderr: child.stderrTail }, `The watchdog ended (${description})`);
      await sleep(RESTART_PAUSE_MS);
      if (!this.stopped) this.child = this.spawn();
    });
    return child;
  }
}
