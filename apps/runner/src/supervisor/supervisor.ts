import { DEFAULT_EXECUTOR, type Failure, hasSteps, type ReplTask } from "@onetake/contract";
import { Deadline } from "@onetake/deadline";
import type { Channel, Reply, Report, Run, SupervisorMethods, WorkerMethods } from "@onetake/wire";
import { StateKeeper } from "../state/keeper.ts";
import { BROWSER_CRASHED, Call, type CallHooks } from "./call.ts";
import type { Lane } from "./lane.ts";
import { Lanes } from "./lanes.ts";
import { type ServiceRequest, StepServices } from "./services.ts";
import type { Stage } from "./stage.ts";
import { Throwaways } from "./throwaway.ts";

export type Worker = Channel<WorkerMethods, SupervisorMethods>;

const SCREENSHOT_MS = 5000;
const SCREENSHOT_QUALITY = 70;

/** A booted sandbox. It becomes a session's by `open`, or else serves throwaway calls. */
export class Supervisor {
  readonly stage: Stage;
  readonly services: StepServices;
  private readonly lanes: Lanes;
  private readonly worker: Worker;
  private readonly calls = new Map<string, Call>();
  private keeper: StateKeeper | undefined;
  private throwawayPool: Throwaways | undefined;
  private generation = 1;

  constructor(stage: Stage, worker: Worker) {
    const { tabs, config, emulation } = stage;
    this.stage = stage;
    this.worker = worker;
    this.lanes = new Lanes(stage);
    this.services = new StepServices({
      tabs,
      config,
      generation: () => this.generation,
      viewport: () => emulation.viewport,
      setViewport: (viewport) => emulation.setViewport(viewport),
      freeTabs: () => {
        const lane = this.lanes.get(DEFAULT_EXECUTOR);
        const loaded = [...lane.tabsInUse()].filter((tab) => !tab.navigating);
        return this.lanes.freeTabsOf(lane, loaded);
      },
    });
  }

  get isBusy(): boolean {
    return this.calls.size > 0;
  }

  async open(
    options: SupervisorMethods["open"]["takes"],
    parts: Map<string, Buffer>,
  ): Promise<void> {
    const { tabs, config, emulation, emit } = this.stage;
    await emulation.configure(options);
    this.keeper = new StateKeeper(tabs, this.services.secrets, config.limits, emit);
    await this.keeper.restore(parts, options.start_url);
  }

  async prepare(name: string, throwaway: boolean): Promise<void> {
    if (throwaway) return this.throwaways.prepare();
    const lane = this.lanes.get(name);
    await lane.ready();
    await lane.view();
  }

  async run(run: Run, task: Buffer): Promise<Reply<Report>> {
    const lane = this.lanes.get(run.lane);
    const call = new Call(run, this.stage, this.lanes, this.hooksFor(run, lane, task));
    this.generation = run.generation ?? 1;
    this.calls.set(run.callId, call);
    this.stage.folder.setInUse(true);
    if (this.calls.size > 1) for (const each of this.calls.values()) each.hasCompany = true;
    try {
      const reply = await call.perform(task);
      reply.value.captureMs = this.services.captureMs;
      return reply;
    } finally {
      this.calls.delete(run.callId);
      this.stage.folder.setInUse(this.isBusy);
    }
  }

  stop(callId: string, failure: Failure): void {
    this.calls.get(callId)?.stop(failure);
  }

  stopAll(): void {
    for (const call of this.calls.values()) call.stop(BROWSER_CRASHED);
  }

  async retire(name: string, closeTab: boolean): Promise<void> {
    await this.lanes.retire(name, closeTab);
    await this.keeper?.collect();
  }

  async collect(): Promise<void> {
    await Promise.all([this.keeper?.collectAll(), this.stage.folder.collect()]);
  }

  async screenshot(): Promise<Buffer> {
    const { tabs } = this.stage;
    const tab = tabs.active ?? tabs.list().at(-1);
    if (!tab) throw new Error("The session has no tab open");
    const options = { format: "jpeg", quality: SCREENSHOT_QUALITY } as const;
    const capture = tab.session.send("Page.captureScreenshot", options);
    const { data } = await new Deadline(SCREENSHOT_MS, "The screenshot").race(capture);
    return Buffer.from(data, "base64");
  }

  private get throwaways(): Throwaways {
    if (this.keeper) throw new Error("A session's sandbox runs no throwaway calls");
    this.throwawayPool ??= new Throwaways(this.stage, this.lanes, this.services);
    return this.throwawayPool;
  }

  private hooksFor({ callId, kind, throwaway }: Run, lane: Lane, task: Buffer): CallHooks {
    return {
      runsCode: !hasSteps(kind),
      setUp: () => {
        if (throwaway) return this.throwaways.take(task);
        const resets =
          kind === "repl" &&
          lane.executor?.hasRun &&
          (JSON.parse(task.toString()) as ReplTask).reset;
        return resets ? lane.reset().then(() => undefined) : undefined;
      },
      owesReport: this.keeper?.hasUntoldRefusals === true,
      collectState: async () => this.keeper?.collect(),
      storeStep: (progress, data) => this.worker.request("stepDone", { ...progress, callId }, data),
      service: async (request) => ({ value: await this.services.serve(request as ServiceRequest) }),
    };
  }
}
