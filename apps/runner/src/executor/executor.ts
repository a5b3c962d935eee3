import { realpathSync, statSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Task } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import { DONE, type Handlers, type Reply } from "@onetake/wire";
import { chromium, type Page } from "playwright-core";
import type {
  Assignment,
  ExecutorConfig,
  ExecutorMethods,
  Outcome,
  View,
} from "../executor-protocol.ts";
import { onOperation } from "../playwright/access.ts";
import { awaitsGoto, forgetOldObjects } from "../playwright/objects.ts";
import { runSteps } from "../steps/run-steps.ts";
import { Connection, type Supervisor, Transport } from "./connection.ts";
import { execute } from "./execute.ts";
import { IdleSweeper } from "./idle-sweeper.ts";
import { Leftovers } from "./leftovers.ts";
import { Network } from "./network.ts";
import { Output } from "./output.ts";
import { ReachWatch } from "./reach.ts";
import { Repl } from "./repl.ts";
import type { Runtime } from "./runtime.ts";
import { Scope } from "./scope.ts";
import { stepHost } from "./step-host.ts";

/** An absolute one with a query of its own has chosen its version, and is left to Node. */
const FILE_SPECIFIER = /^(\.\.?\/|(\/|file:)[^?#]*$)/;

/** Runs one lane's calls, one at a time, until it is killed. */
export class Executor {
  readonly handlers: Handlers<ExecutorMethods> = {
    connect: (config) => this.connect(config).then(() => DONE),
    cdp: (_, raw) => {
      this.transport?.receive(raw);
      return DONE;
    },
    renew: async () => ({ value: { contextId: await this.renew() } }),
    awaitTab: (view) => this.awaitTab(view).then(() => DONE),
    run: (assignment, task) => this.run(assignment, JSON.parse(task.toString())),
  };
  private readonly supervisor: Supervisor;
  private readonly sweeper = new IdleSweeper();
  private readonly watch = new ReachWatch();
  private readonly workDir = process.cwd();
  private transport: Transport | undefined;
  private connected: Runtime | undefined;
  private network: Network | undefined;
  private repl: Repl | undefined;
  /** Only where throwaway calls run. */
  private leftovers: Leftovers | undefined;

  constructor(openChannel: (handlers: Handlers<ExecutorMethods>) => Supervisor) {
    this.supervisor = openChannel(this.handlers);
    onOperation(chromium, ({ method = "" }) => this.watch.noteOperation(method));
    const { getBuiltinModule } = process;
    process.getBuiltinModule = (name: string) => {
      const exports = getBuiltinModule(name);
      this.watch.noteImport();
      this.leftovers?.noteImport(name, exports);
      return exports as never;
    };
  }

  private get runtime(): Runtime {
    if (!this.connected) throw new Error("The executor has not connected yet");
    return this.connected;
  }

  private async connect(config: ExecutorConfig): Promise<void> {
    const { supervisor } = this;
    this.network ??= new Network(config.proxyUrl);
    this.transport = new Transport(supervisor);
    this.connected = {
      supervisor,
      connection: await Connection.open(supervisor, this.transport, config),
      limits: config.limits,
      output: this.connected?.output ?? new Output(supervisor, config.limits),
      importer: (specifier, attributes) => this.import(specifier, attributes),
    };
  }

  private async renew(): Promise<string | undefined> {
    if (this.leftovers?.found) return undefined;
    this.network?.reset();
    return this.runtime.connection.renewContext();
  }

  private async awaitTab(view: View): Promise<void> {
    const page = await this.runtime.connection.enter(view);
    this.leftovers ??= new Leftovers(page);
  }

  private async run(assignment: Assignment, task: Task): Promise<Reply<Outcome>> {
    const deadline = new Deadline(assignment.timeoutMs, "The call");
    const page = await this.runtime.connection.enter(assignment.view, assignment.timeoutMs);
    try {
      return await this.perform(task, page, deadline, assignment);
    } finally {
      if (task.kind !== "repl") this.tidy();
      this.sweeper.postpone();
    }
  }

  private tidy(): void {
    forgetOldObjects(this.runtime.connection.browser);
    if (process.cwd() !== this.workDir) process.chdir(this.workDir);
  }

  private async perform(
    task: Task,
    page: Page,
    deadline: Deadline,
    assignment: Assignment,
  ): Promise<Reply<Outcome>> {
    const { runtime, watch } = this;
    watch.begin();
    switch (task.kind) {
      case "execute": {
        runtime.output.renewBudget();
        const reply = await execute(task, page, deadline, runtime);
        reply.value.spent = this.leftovers?.beyondCleaning;
        reply.value.reach = watch.reach;
        return reply;
      }
      case "repl": {
        this.repl ??= new Repl(assignment.replId, runtime);
        const reply = await this.repl.run(task.code, page, runtime);
        reply.value.reach = watch.reach;
        reply.value.awaitsGoto = awaitsGoto(runtime.connection.browser);
        // What is printed between cells goes to the next, and counts towards its limit.
        runtime.output.renewBudget();
        return reply;
      }
      default:
        return { value: await runSteps(task, stepHost(runtime, assignment.view, deadline)) };
    }
  }

  /** A relative path is one in the working folder. */
  private async import(specifier: string, attributes?: { type?: string }): Promise<object> {
    this.watch.noteImport();
    const isFile = FILE_SPECIFIER.test(specifier);
    const url = isFile ? currentUrlOf(specifier) : specifier.replace(/^playwright$/, "$&-core");
    if (isFile) this.leftovers?.noteImport(url, undefined);
    const module = await Scope.within(undefined, () =>
      attributes?.type === "json" ? import(url, { with: { type: "json" } }) : import(url),
    );
    this.leftovers?.noteImport(url, module.default);
    return module;
  }
}

/** Node keeps a module by its URL for good, so a file that has been replaced gets a new one. */
function currentUrlOf(specifier: string): string {
  const path = realpathSync(specifier.startsWith("file:") ? fileURLToPath(specifier) : specifier);
  // CommonJS is also kept by its path, which would answer for the new URL.
  delete require.cache[path];
  return `${pathToFileURL(path)}?${statSync(path).mtimeMs}`;
}
