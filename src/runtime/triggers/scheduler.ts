import { BerthError } from "../../protocol/errors.ts";
import { SandboxError } from "../../sandbox/sandbox.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { Jobs } from "../../store/jobs.ts";
import type { ExecutionRecord, ResourceKey } from "../../store/trigger-store.ts";
import type { BackgroundTasks } from "../background-tasks.ts";
import type { Log } from "../log.ts";
import { Schedule } from "./schedule.ts";
import { claimDue, type ExecutionOutcome, finishExecution, isoTime, withShown } from "./transitions.ts";
import { configOf, prepareEnvironment, type TriggerParts, throwDeleted } from "./trigger-environment.ts";

const DUE_QUEUE = "trigger-times";
const EXECUTION_QUEUE = "trigger-executions";
const POLL_MS = 250;
const TIMED_OUT = "The run took longer than its trigger's execution_timeout_seconds.";

/** Fires triggers. The tables hold all pending work, so any job may be lost or repeated without harm. */
export class Scheduler {
  private readonly stopping = new AbortController();

  constructor(
    private readonly parts: TriggerParts,
    private readonly log: Log,
  ) {}

  start(jobs: Jobs, tasks: BackgroundTasks): void {
    const { triggers } = this.parts.store;
    jobs.work<ResourceKey>(DUE_QUEUE, (key) => this.claim(key));
    jobs.work<ResourceKey>(EXECUTION_QUEUE, (key) => this.advance(key));
    tasks.every(POLL_MS, "firing triggers", async () => {
      for (const key of await triggers.due()) await jobs.send(DUE_QUEUE, key.id, key);
      for (const key of await triggers.executionsToAdvance()) await jobs.send(EXECUTION_QUEUE, key.id, key);
    });
  }

  /** Aborts the launches that wait for their environment. The next server retries them. */
  stop(): void {
    this.stopping.abort();
  }

  /** Call this before a new execution, so that a run which has just ended is not taken for an overlap. */
  async finishIfEnded({ project, id }: ResourceKey): Promise<void> {
    const { triggers, interactions } = this.parts.store;
    const running = (await triggers.find({ project, id }))?.running;
    const execution = running && (await triggers.findExecution({ project, id: running }));
    if (execution && (await interactions.find(project, execution.runId))) await this.advance({ project, id: running });
  }

  private async claim(key: ResourceKey): Promise<void> {
    const { triggers } = this.parts.store;
    const trigger = await triggers.find(key);
    if (!trigger) return;
    const schedule = await Schedule.of(trigger.shown);
    await this.finishIfEnded(key);
    await triggers.change(key, (current) => claimDue(current, schedule, Date.now()));
  }

  private async advance({ project, id }: ResourceKey): Promise<void> {
    const { triggers, interactions } = this.parts.store;
    const execution = await triggers.findExecution({ project, id });
    if (execution?.shown.status !== "in_progress") return;
    const run = await interactions.find(project, execution.runId);
    if (run?.status === "in_progress") {
      const isLate = Date.now() >= run.createdAt + execution.timeoutSeconds * 1000;
      if (isLate) await this.parts.store.inbox.send(run.id, { type: "cancel", reason: TIMED_OUT });
    } else if (run) await this.end(project, withRun(execution, run), await this.outcomeOf(run));
    else if (!execution.shown.interaction_id) await this.launch(project, execution);
    else await this.end(project, execution, { status: "failed", error: "Its interaction was deleted." });
  }

  private async launch(project: string, execution: ExecutionRecord): Promise<void> {
    const { store, interactions } = this.parts;
    const key = { project, id: execution.shown.trigger_id };
    const timeout = AbortSignal.timeout(execution.timeoutSeconds * 1000);
    const signal = AbortSignal.any([timeout, this.stopping.signal]);
    let run: InteractionRecord;
    try {
      const trigger = (await store.triggers.find(key)) ?? throwDeleted();
      const environment_id = await prepareEnvironment(this.parts, key, trigger, signal);
      const environment = { environment_id, network: configOf(trigger.request).network };
      if (await store.interactions.find(project, execution.runId)) return;
      run = await interactions.create(project, { ...trigger.request, environment }, { id: execution.runId });
    } catch (error) {
      // A full queue or a shutdown is not the trigger's fault, so the next poll retries the execution.
      if (error instanceof BerthError && ["too_many_requests", "service_unavailable"].includes(error.code)) return;
      if (await store.interactions.find(project, execution.runId)) return;
      if (this.stopping.signal.aborted) return;
      const isExpected = error instanceof BerthError || error instanceof SandboxError;
      if (timeout.aborted) return this.end(project, execution, { status: "timed_out", error: TIMED_OUT });
      if (!isExpected) this.log.error({ err: error, trigger: key.id }, "a trigger's run could not start");
      const message = isExpected ? error.message : "Berth hit an internal error. Its log has the cause.";
      return this.end(project, execution, { status: "failed", error: message });
    }
    await store.triggers.change(key, (current) => ({
      trigger: withShown(current, { previous_interaction_id: run.id }),
    }));
    await store.triggers.saveExecution(project, withRun(execution, run));
  }

  private async outcomeOf({ id, status, updatedAt }: InteractionRecord): Promise<ExecutionOutcome> {
    const end_time = isoTime(updatedAt);
    if (status === "completed") return { status, end_time };
    const [last] = await this.parts.store.events.ofTypes(id, ["finished"]);
    const cause = last?.type === "finished" ? last.error : undefined;
    const isLate = cause?.message === TIMED_OUT || cause?.code === "deadline_exceeded";
    return {
      status: isLate ? "timed_out" : "failed",
      end_time,
      error: cause?.message ?? `The run ended as ${status}.`,
    };
  }

  private async end(project: string, execution: ExecutionRecord, outcome: ExecutionOutcome): Promise<void> {
    const { triggers } = this.parts.store;
    const ended = withShown(execution, { end_time: isoTime(Date.now()), ...outcome });
    const id = ended.shown.trigger_id;
    const change = await triggers.change({ project, id }, (current) => finishExecution(current, ended, Date.now()));
    if (!change) await triggers.saveExecution(project, ended);
    const fields = { trigger: id, execution: ended.shown.id, status: outcome.status };
    if (change?.trigger.shown.status === "error") this.log.warn(fields, "trigger is stopped by its failure limit");
    else this.log.info(fields, "trigger execution ended");
  }
}

function withRun(execution: ExecutionRecord, run: InteractionRecord): ExecutionRecord {
  const start_time = isoTime(run.createdAt);
  return withShown(execution, { interaction_id: run.id, environment_id: run.environmentId, start_time });
}
