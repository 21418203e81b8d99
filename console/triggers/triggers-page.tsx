import { CalendarClock } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { path } from "../api/http.ts";
import { useList } from "../api/queries.ts";
import type { Trigger } from "../api/types.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Code } from "../ui/code.tsx";
import { Page } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";
import { type Column, ListTable } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";
import { scheduleInWords } from "./schedule-words.ts";

const COLUMNS: Column<Trigger>[] = [
  {
    name: "Trigger",
    cell: (trigger) => (
      <>
        <Link className="row-link" href={path`/triggers/${trigger.id}`}>
          {trigger.display_name || trigger.id}
        </Link>
        <small className="clamp">{scheduleInWords(trigger)}</small>
      </>
    ),
  },
  { name: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  { name: "Agent", className: "wide", cell: ({ interaction }) => interaction.agent },
  { name: "Last run", className: "wide end", cell: ({ last_run_time }) => <Time at={last_run_time} /> },
  { name: "Next run", className: "wide end", cell: ({ next_run_time }) => <Time at={next_run_time} /> },
];

export function TriggersPage(): ReactNode {
  const list = useList<Trigger>("/v1beta/triggers", "triggers", { poll: true });
  return (
    <Page title="Triggers" lead="Agents that run on a schedule.">
      <ListTable label="Triggers" columns={COLUMNS} list={list}>
        <Empty icon={CalendarClock} title="No triggers yet">
          <p>Create one from an SDK, or on the command line:</p>
          <Code text="berth triggers create --help" />
        </Empty>
      </ListTable>
    </Page>
  );
}
