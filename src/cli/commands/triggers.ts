import { BerthError } from "../../protocol/errors.ts";
import type { Execution, Trigger } from "../../protocol/trigger.ts";
import { type Api, path } from "../api.ts";
import { type ListOptions, printList } from "../table.ts";
import { plain, printJson, tell } from "../terminal.ts";

interface CreateOptions {
  schedule: string;
  timeZone?: string;
  name?: string;
  env?: string;
  timeout?: string;
  maxFailures?: string;
}

export async function createTrigger(
  api: Api,
  agent: string,
  input: string,
  options: CreateOptions,
): Promise<undefined> {
  const trigger = await api.call<Trigger>("POST", "/triggers", {
    schedule: options.schedule,
    time_zone: options.timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    interaction: { agent, input },
    display_name: options.name,
    environment_id: options.env,
    execution_timeout_seconds: countOf("--timeout", options.timeout),
    max_consecutive_failures: countOf("--max-failures", options.maxFailures),
  });
  console.log(plain(trigger.id));
  tell(`${nextRun(trigger)} Triggers fire while berth serve is running.`);
}

export async function listTriggers(api: Api, options: ListOptions): Promise<undefined> {
  printList(
    await api.list<Trigger>("/triggers", "triggers"),
    {
      ID: ({ id }) => id,
      NAME: ({ display_name }) => display_name,
      AGENT: ({ interaction }) => interaction.agent,
      SCHEDULE: ({ schedule, time_zone }) => `${schedule} (${time_zone})`,
      STATUS: ({ status }) => status,
      NEXT: ({ next_run_time }) => next_run_time,
    },
    options,
    'There are no triggers. Add one with: berth triggers create AGENT TASK --schedule "0 9 * * *"',
  );
}

export async function getTrigger(api: Api, id: string): Promise<undefined> {
  printJson(await api.call("GET", path`/triggers/${id}`));
}

export async function pauseTrigger(api: Api, id: string): Promise<undefined> {
  await api.call("PATCH", path`/triggers/${id}`, { status: "paused" });
  tell(`Paused ${plain(id)}.`);
}

export async function resumeTrigger(api: Api, id: string): Promise<undefined> {
  const trigger = await api.call<Trigger>("PATCH", path`/triggers/${id}`, { status: "active" });
  tell(`Resumed ${plain(id)}. ${nextRun(trigger)}`);
}

export async function runTrigger(api: Api, id: string): Promise<undefined> {
  const { status, interaction_id, error } = await api.call<Execution>("POST", path`/triggers/${id}/executions`);
  if (!interaction_id && status !== "in_progress") throw new BerthError("aborted", `The run did not start. ${error}`);
  if (interaction_id) console.log(plain(interaction_id));
  const state = interaction_id ? "The run has started." : "The run is queued. It starts once berth serve takes it up.";
  tell(`${state} See how it ends with: berth triggers history ${plain(id)}`);
}

export async function showHistory(api: Api, id: string, options: ListOptions & { limit: string }): Promise<undefined> {
  printList(
    await api.list<Execution>(
      path`/triggers/${id}/executions`,
      "trigger_executions",
      countOf("--limit", options.limit),
    ),
    {
      SCHEDULED: ({ scheduled_time = "by hand" }) => scheduled_time,
      STARTED: ({ start_time }) => start_time,
      STATUS: ({ status }) => status,
      RUN: ({ interaction_id }) => interaction_id,
      ERROR: ({ error }) => error,
    },
    options,
    `It has not run yet. Run it now with: berth triggers run ${plain(id)}`,
  );
}

export async function removeTrigger(api: Api, id: string): Promise<undefined> {
  await api.call("DELETE", path`/triggers/${id}`);
  tell(`Deleted ${plain(id)}. Its history stays, and its environment expires once it is idle.`);
}

function nextRun({ next_run_time = "", time_zone: timeZone }: Trigger): string {
  const local = new Date(next_run_time).toLocaleString("en-GB", { timeZone, dateStyle: "full", timeStyle: "short" });
  return plain(`The next run is on ${local} (${timeZone}).`);
}

function countOf(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new BerthError("invalid_request", `${flag} takes a whole number above zero, not "${text}".`);
}
