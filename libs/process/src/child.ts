import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";

const STDERR_TAIL_CHARS = 2000;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Says how it ended, in words for a message. */
  description: string;
}

/** A process in a group of its own. When it ends, so does whatever it left in that group. */
export class Child {
  readonly process: ChildProcess;
  /** Resolves once the process is gone and reaped, or could not be started. Never rejects. */
  readonly exited: Promise<Exit>;
  /** The end of what it wrote to a piped standard error. */
  stderrTail = "";
  private gone = false;

  constructor(command: string, args: readonly string[], options: SpawnOptions) {
    this.process = spawn(command, args, { ...options, detached: true });
    this.process.stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.stderrTail = (this.stderrTail + text).slice(-STDERR_TAIL_CHARS);
    });
    this.exited = new Promise((resolve) => {
      const end = (exit: Exit): void => {
        this.signalGroup("SIGKILL");
        this.gone = true;
        resolve(exit);
      };
      this.process.once("error", ({ message }) =>
        end({ code: null, signal: null, description: message }),
      );
      this.process.once("exit", (code, signal) =>
        end({ code, signal, description: signal ? `killed by ${signal}` : `exit code ${code}` }),
      );
    });
  }

  /** Signals the whole group, and resolves once the process has ended. */
  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<Exit> {
    this.signalGroup(signal);
    return this.exited;
  }

  private signalGroup(signal: NodeJS.Signals): void {
    // Once it is reaped, its id may be another process's.
    if (!this.gone && this.process.pid !== undefined) signalIfAlive(-this.process.pid, signal);
  }
}

/** Signals a process, or a group by its negated id, and says whether there was one. */
export function signalIfAlive(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}
