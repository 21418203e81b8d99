import { setTimeout as sleep } from "node:timers/promises";
import { textOf, toolCallsOf } from "../../protocol/conversation.ts";
import { deniesCall, type LoggedEvent } from "../../protocol/events.ts";
import type { Interaction } from "../../protocol/interaction.ts";
import type { RunSummary } from "../../protocol/run-summary.ts";
import { type Api, path } from "../api.ts";
import { progressPrinter } from "../progress.ts";
import { type ListOptions, printList } from "../table.ts";
import { paint, plain, printJson, tell } from "../terminal.ts";

const POLL_MS = 100;

interface RunFilters extends ListOptions {
  agent?: string;
  status?: string;
  search?: string;
  limit: number;
}

export async function listRuns(api: Api, { agent, status, search, limit, json }: RunFilters): Promise<undefined> {
  const filters = Object.entries({ agent, status, search }).filter((entry): entry is [string, string] => !!entry[1]);
  printList(
    await api.list<RunSummary>(`/berth/v1/interactions?${new URLSearchParams(filters)}`, "interactions", limit),
    {
      ID: (run) => run.id,
      STARTED: (run) => run.created.replace(/\.\d+/, ""),
      AGENT: (run) => run.agent,
      STATUS: (run) => run.status,
      TOKENS: (run) => run.tokens,
      TASK: (run) => run.title.slice(0, 50),
    },
    { json },
    filters.length > 0 ? "No run matches." : 'There are no runs. Start one with: berth run FOLDER "task"',
  );
}

/** Shows a run as `berth run` would have. */
export async function showRun(api: Api, id: string, options: { follow?: boolean; json?: boolean }): Promise<undefined> {
  if (options.json) return void printJson(await api.call("GET", path`/interactions/${id}`));
  await followRun(api, id, options);
}

/** With `isQuiet`, nothing goes to stdout. */
export async function followRun(
  api: Api,
  id: string,
  options: { follow?: boolean; isQuiet?: boolean },
): Promise<{ denials: LoggedEvent[] }> {
  const show = progressPrinter();
  const denials: LoggedEvent[] = [];
  for (let after = 0; ; await sleep(POLL_MS)) {
    const route = `${path`/berth/v1/interactions/${id}/events`}?after=${after}`;
    for (const event of (await api.call<{ events: LoggedEvent[] }>("GET", route)).events) {
      after = event.seq;
      show(event);
      if (deniesCall(event)) denials.push(event);
      if (event.type === "input") tell(paint("bold", plain(textOf(event.content))));
      const isAnswer = event.type === "reply" && toolCallsOf(event.parts).length === 0;
      if (isAnswer && !options.isQuiet) console.log(plain(textOf(event.parts)));
      if (event.type !== "finished") continue;
      tell(plain([event.status, event.error?.message].filter(Boolean).join(": ")));
      return { denials };
    }
    if (options.follow) continue;
    tell("in_progress; add --follow to wait for the rest");
    return { denials };
  }
}

export async function cancelRun(api: Api, id: string): Promise<undefined> {
  const { status } = await api.call<Interaction>("POST", path`/interactions/${id}/cancel`);
  tell(
    status === "in_progress" ? "The run was told to stop, and has not yet." : `The run's status is ${plain(status)}.`,
  );
}

export async function removeRun(api: Api, id: string): Promise<undefined> {
  await api.call("DELETE", path`/interactions/${id}`);
  tell(`Deleted ${plain(id)}.`);
}
