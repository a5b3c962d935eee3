import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_EXECUTOR, type Failure, type Task } from "@onetake/contract";
import { emptyFolder } from "../files/downloads.ts";
import { seedContext } from "../state/restore.ts";
import { tempDirOf } from "./executor-process.ts";
import type { Lane } from "./lane.ts";
import type { Lanes } from "./lanes.ts";
import type { StepServices } from "./services.ts";
import type { Stage } from "./stage.ts";

/** Keeps a clean context ready for the next throwaway call, with its page open. */
export class Throwaways {
  private readonly stage: Stage;
  private readonly lane: Lane;
  private readonly services: StepServices;
  /** What the scratch folder held before any call ran. */
  private readonly ownScratch: Set<string>;
  private next: Promise<void> | undefined;

  constructor(stage: Stage, lanes: Lanes, services: StepServices) {
    this.stage = stage;
    this.lane = lanes.get(DEFAULT_EXECUTOR);
    this.services = services;
    this.ownScratch = new Set(readdirSync(stage.config.scratchDir));
  }

  /** Not before the last call's files have been fetched, since this removes them. */
  prepare(): Promise<void> {
    this.next ??= this.renew().catch((error) => {
      this.next = undefined;
      throw error;
    });
    return this.next;
  }

  /** Uses the ready context up, and sets it up as the task says. */
  async take(task: Buffer): Promise<Failure | undefined> {
    await this.prepare();
    this.next = undefined;
    const parsed: Task = JSON.parse(task.toString());
    if (parsed.kind === "repl" || !parsed.browser) return undefined;
    const { emulation, tabs } = this.stage;
    try {
      await emulation.configure(parsed.browser);
      await seedContext(tabs, parsed.browser.storage_state, parsed.browser.start_url);
      return undefined;
    } catch (error) {
      return { error: (error as Error).message, error_code: "exception", dispatched: "no" };
    }
  }

  private async renew(): Promise<void> {
    const { lane } = this;
    const { tabs, emulation, folder } = this.stage;
    const executor = await lane.ready();
    const { contextId } = (await executor.channel.request("renew", null)).value;
    if (contextId === undefined) {
      await lane.kill();
      return this.renew();
    }
    await Promise.all([tabs.useContext(contextId), this.services.reset()]);
    await emulation.configure({});
    this.removeFiles();
    const [view] = await Promise.all([lane.view(), folder.claimDownloads()]);
    await executor.channel.request("awaitTab", view);
  }

  private removeFiles(): void {
    const { config, folder } = this.stage;
    folder.empty();
    emptyFolder(tempDirOf(config));
    for (const name of readdirSync(config.scratchDir)) {
      if (!this.ownScratch.has(name))
        rmSync(join(config.scratchDir, name), { recursive: true, force: true });
    }
  }
}
