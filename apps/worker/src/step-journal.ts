import type { StepsTask } from "@onetake/contract";
import type { CompletedStep, StartedCall } from "@onetake/store";
import type { StepProgress } from "@onetake/wire";
import { checkedJson } from "./checked-json.ts";
import type { ShiftContext } from "./shift-context.ts";

/** The completed steps of one running call. */
export class StepJournal {
  readonly task: StepsTask;
  readonly completed: CompletedStep[] = [];
  private readonly shift: ShiftContext;
  private readonly call: StartedCall;
  private dataBytes = 0;

  constructor(shift: ShiftContext, call: StartedCall, task: StepsTask) {
    this.shift = shift;
    this.call = call;
    this.task = task;
  }

  /** The next step waits for this, so none acts that a lost worker's answer could leave out. */
  async record({ step, attempts, durationMs }: StepProgress, bytes: Buffer): Promise<void> {
    const index = this.completed.length;
    const planned = this.task.steps[step - 1];
    if (!planned || step !== this.task.from + index)
      throw new Error(`Step ${step} is out of order`);
    const data = checkedJson(bytes, this.shift.config.limits.resultBytes - this.dataBytes);
    this.dataBytes += bytes.length;
    const completed = { step, action: planned.name, attempts, duration_ms: durationMs, data };
    this.completed.push(completed);
    if (this.task.kind === "action") return;
    if (!(await this.shift.store.runs.recordStep(this.call, index, completed))) {
      throw new Error("The call is no longer this worker's");
    }
  }
}
