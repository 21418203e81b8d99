import { CircleAlert, History, Pause, Play, Zap } from "lucide-react";
import type { ReactNode } from "react";
import { call, path } from "../api/http.ts";
import { useAction, useGet, useList } from "../api/queries.ts";
import type { Execution, Part, Trigger } from "../api/types.ts";
import { textOf } from "../runs/call-text.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Code } from "../ui/code.tsx";
import { dateTime, duration, plural } from "../ui/format.ts";
import { AgentLink, EnvironmentLink, RunLink } from "../ui/links.tsx";
import { Card, Facts, Page } from "../ui/page.tsx";
import { Empty, Loaded, Problem } from "../ui/states.tsx";
import { type Column, ListTable } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";
import { scheduleInWords } from "./schedule-words.ts";

const PARENT = { href: "/triggers", label: "Triggers" };

const COLUMNS: Column<Execution>[] = [
  {
    name: "Outcome",
    cell: ({ status, error }) => (
      <>
        <StatusBadge status={status} />
        {error && <small className="cause">{error}</small>}
      </>
    ),
  },
  { name: "Run", cell: ({ interaction_id }) => (interaction_id ? <RunLink id={interaction_id} /> : "–") },
  { name: "Started by", className: "wide", cell: ({ scheduled_time }) => (scheduled_time ? "Schedule" : "Request") },
  {
    name: "Duration",
    className: "wide end",
    cell: ({ start_time, end_time }) =>
      start_time && end_time ? duration(Date.parse(end_time) - Date.parse(start_time)) : "–",
  },
  {
    name: "When",
    className: "end",
    cell: ({ start_time, scheduled_time }) => <Time at={start_time ?? scheduled_time} />,
  },
];

export function TriggerPage({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useGet<Trigger>(path`/v1beta/triggers/${id}`, { poll: true })} parent={PARENT}>
      {(trigger) => <TriggerView trigger={trigger} />}
    </Loaded>
  );
}

function TriggerView({ trigger }: { trigger: Trigger }): ReactNode {
  const { id, status, interaction, environment_id } = trigger;
  const url = path`/v1beta/triggers/${id}`;
  const isActive = status === "active";
  const history = useList<Execution>(`${url}/executions`, "trigger_executions", { poll: true, size: 50 });
  const toggle = useAction(() => call("PATCH", url, { status: isActive ? "paused" : "active" }));
  const runNow = useAction(() => call("POST", `${url}/executions`));

  const actions = (
    <>
      <button type="button" onClick={() => toggle.mutate()}>
        {isActive ? <Pause /> : <Play />} {isActive ? "Pause" : "Resume"}
      </button>
      <button type="button" className="primary" onClick={() => runNow.isPending || runNow.mutate()}>
        <Zap /> Run now
      </button>
    </>
  );
  const lead = (
    <>
      <span role="status">
        <StatusBadge status={status} />
      </span>
      {scheduleInWords(trigger)}
    </>
  );
  return (
    <Page title={trigger.display_name || id} parent={PARENT} lead={lead} actions={actions}>
      <Problem error={toggle.error ?? runNow.error} />
      {status === "error" && (
        <p className="callout bad">
          <CircleAlert /> It stopped after {plural(trigger.consecutive_failure_count, "failure")} in a row. Fix the
          cause that its history shows, then resume it.
        </p>
      )}
      <div className="split">
        <div className="stack">
          <Card title="Task">
            <Code
              className="prose"
              text={textOf((interaction.input as { content: Part[] }[]).flatMap(({ content }) => content))}
            />
          </Card>
          <ListTable label="History" columns={COLUMNS} list={history}>
            <Empty icon={History} title="It has not run yet">
              <p>Wait for its next time, or choose Run now.</p>
            </Empty>
          </ListTable>
        </div>
        <div className="stack">
          <Card title="Next times">
            {isActive ? <Upcoming trigger={trigger} /> : <p className="muted">None until it is resumed.</p>}
          </Card>
          <Card title="Details">
            <Facts
              of={{
                Agent: <AgentLink id={interaction.agent} />,
                Schedule: <span className="mono">{trigger.schedule}</span>,
                Environment: environment_id && <EnvironmentLink id={environment_id} />,
                "Time limit": duration(trigger.execution_timeout_seconds * 1000),
                "Stops after": `${plural(trigger.max_consecutive_failures, "failure")} in a row`,
              }}
            />
          </Card>
        </div>
      </div>
    </Page>
  );
}

function Upcoming({ trigger: { id, time_zone } }: { trigger: Trigger }): ReactNode {
  return (
    <Loaded query={useGet<{ times: string[] }>(path`/berth/v1/triggers/${id}/upcoming`, { poll: true })}>
      {({ times }) => (
        <>
          <ol className="stack tight" aria-label="Next times">
            {times.map((time) => (
              <li key={time}>{dateTime(time, time_zone)}</li>
            ))}
          </ol>
          <small>In the time zone {time_zone}.</small>
        </>
      )}
    </Loaded>
  );
}
