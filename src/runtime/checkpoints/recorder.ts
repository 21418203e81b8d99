import type { CheckpointOptions } from "../../disks/guest-keeper.ts";
import type { StepWatcher } from "../../harness/loop.ts";
import type { EventLog } from "../../store/event-log.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { OpenEnvironment } from "../environments/open-environment.ts";
import type { CheckpointWriter } from "./checkpoint-writer.ts";

/** Takes a run's checkpoints: one before its first call, and one after each, while the model thinks. */
export class Recorder implements StepWatcher {
  private step = 0;
  private taking: Promise<unknown>;

  constructor(
    private readonly writer: CheckpointWriter,
    private readonly run: InteractionRecord,
    private readonly environment: OpenEnvironment,
    events: EventLog,
    ready: Promise<unknown>,
  ) {
    this.taking = ready.then(() => this.start(events));
    this.taking.catch(() => {});
  }

  async beforeStep(): Promise<void> {
    await this.taking;
  }

  afterStep(): void {
    this.step++;
    this.taking = this.take();
    // Its failure ends the run, before the next step.
    this.taking.catch(() => {});
  }

  /** Releases the environment. What background processes wrote after the last step counts as that step's. */
  async finish(options: CheckpointOptions): Promise<void> {
    const [taken] = await Promise.allSettled([this.taking]);
    await this.environment.release({ ...options, record: this.record });
    if (taken.status === "rejected") throw taken.reason;
  }

  /** A run that is resumed after a crash has steps already, the last of which may have no checkpoint. */
  private async start(events: EventLog): Promise<void> {
    const calls = await events.positions(this.run.id, ["tool_started", "tool_result"]);
    this.step =
      calls.filter(({ type }) => type === "tool_result").length + Number(calls.at(-1)?.type === "tool_started");
    await this.environment.sandbox;
    await this.take();
  }

  private take(): Promise<string> {
    return this.environment.lease.checkpoint({ record: this.record });
  }

  /** A run that is not to be stored leaves no checkpoints either, only the trace that it ran. */
  private readonly record: CheckpointOptions["record"] = async (head) => {
    const { project, environmentId: environment_id, id: source_id, request } = this.run;
    const key = { project, environment_id, source_id, step: this.step };
    if (request.store === false) return this.step === 0 ? this.writer.trace(key) : undefined;
    return this.writer.afterStep(key, head);
  };
}
