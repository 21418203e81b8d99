import { randomUUID } from "node:crypto";
import type { Execution, UpdateTrigger } from "../../protocol/trigger.ts";
import type { ExecutionRecord, TriggerChange, TriggerRecord } from "../../store/trigger-store.ts";
import { newInteractionId } from "../runs/interactions.ts";
import type { Schedule } from "./schedule.ts";

/** A time that is claimed later than this was missed, and its run is a catch-up. */
const LATE_MS = 60_000;
export const MAX_LISTED_MISSES = 100;
const OVERLAP = "The run before it was still going.";
const MISSED = "It was missed while no server could run it. One later run catches up.";

export type ExecutionOutcome = Pick<Execution, "status" | "error" | "end_time">;

export function isoTime(time: number): string {
  return new Date(time).toISOString().replace(".000", "");
}

/** Claims every due time: the latest runs, and the others are skipped. Returns undefined if there is no change. */
export function claimDue(trigger: TriggerRecord, schedule: Schedule, now: number): TriggerChange | undefined {
  const first = Date.parse(trigger.shown.next_run_time ?? "");
  if (!(first <= now)) return undefined;
  // The catch-up waits for a run that the downtime interrupted, because it would be skipped as an overlap.
  if (trigger.running && now - first >= LATE_MS) return undefined;

  const latest = schedule.latest(first, now);
  const missed: ExecutionRecord[] = [];
  for (let time = first; time < latest && missed.length < MAX_LISTED_MISSES; time = schedule.after(time)) {
    const hasRest = missed.length === MAX_LISTED_MISSES - 1 && schedule.after(time) < latest;
    const error = hasRest ? `${MISSED} So were all later times before ${isoTime(latest)}.` : MISSED;
    missed.push(executionOf(trigger, time, { status: "skipped", scheduled_time: isoTime(time), error }));
  }
  const moved = withShown(trigger, { next_run_time: isoTime(schedule.after(latest)) });
  const begun = begin(moved, now, latest);
  return { trigger: begun.trigger, executions: [...missed, ...begun.executions] };
}

/** Creates an execution, which is skipped if another is in progress. */
export function begin(trigger: TriggerRecord, now: number, scheduled?: number): Required<TriggerChange> {
  const scheduled_time = scheduled === undefined ? undefined : isoTime(scheduled);
  const state = trigger.running
    ? { status: "skipped" as const, error: OVERLAP }
    : { status: "in_progress" as const, start_time: isoTime(now) };
  const execution = executionOf(trigger, scheduled ?? now, { scheduled_time, ...state });
  if (trigger.running) return { trigger, executions: [execution] };
  const running = { ...withShown(trigger, { last_run_time: isoTime(now) }), running: execution.shown.id };
  return { trigger: running, executions: [execution] };
}

/** Records an execution's end. A second call for the same execution changes nothing. */
export function finishExecution(
  trigger: TriggerRecord,
  ended: ExecutionRecord,
  now: number,
): TriggerChange | undefined {
  if (trigger.running !== ended.shown.id) return undefined;
  const { status, consecutive_failure_count, max_consecutive_failures, previous_interaction_id } = trigger.shown;
  const failures = ended.shown.status === "completed" ? 0 : consecutive_failure_count + 1;
  const isStopped = status === "active" && failures >= max_consecutive_failures;
  const counted = withShown(trigger, {
    consecutive_failure_count: failures,
    previous_interaction_id: ended.shown.interaction_id ?? previous_interaction_id,
    ...(isStopped && { status: "error", next_run_time: undefined, update_time: isoTime(now) }),
  });
  return { trigger: { ...counted, running: undefined }, executions: [ended] };
}

/** The times of a pause are neither run nor listed. */
export function updated(
  trigger: TriggerRecord,
  changes: UpdateTrigger,
  schedule: Schedule,
  now: number,
): TriggerRecord {
  const { display_name = trigger.shown.display_name, status = trigger.shown.status } = changes;
  const time = isoTime(now);
  const named = withShown(trigger, { display_name, status, update_time: time });
  if (status === trigger.shown.status) return named;
  if (status === "paused") return withShown(named, { next_run_time: undefined, last_pause_time: time });
  const next_run_time = isoTime(schedule.after(now));
  return withShown(named, { next_run_time, last_resume_time: time, consecutive_failure_count: 0 });
}

export function withShown<Stored extends { shown: object }>(record: Stored, changes: Partial<Stored["shown"]>): Stored {
  return { ...record, shown: { ...record.shown, ...changes } };
}

function executionOf(
  { shown }: TriggerRecord,
  at: number,
  state: Omit<Execution, "id" | "trigger_id">,
): ExecutionRecord {
  return {
    shown: { id: randomUUID(), trigger_id: shown.id, ...state },
    at,
    runId: newInteractionId(),
    timeoutSeconds: shown.execution_timeout_seconds,
  };
}
