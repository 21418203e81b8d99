import { Activity, Plus, SearchX } from "lucide-react";
import { type ReactNode, useDeferredValue } from "react";
import { Link, useSearch } from "wouter";
import { withQuery } from "../api/http.ts";
import { useGet, useList } from "../api/queries.ts";
import type { Agent, DailyUsage, RunSummary, Status } from "../api/types.ts";
import { STATUSES } from "../ui/badge.tsx";
import { Select } from "../ui/form.tsx";
import { useParam } from "../ui/hooks.ts";
import { BASE_AGENT, EnvironmentLink } from "../ui/links.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { RunTable } from "./run-table.tsx";
import { DAYS, UsageChart } from "./usage-chart.tsx";

const RUN_STATUSES: Status[] = ["in_progress", "requires_action", "incomplete", "completed", "failed", "cancelled"];

export function RunsPage(): ReactNode {
  const [search, setSearch] = useParam("search");
  const [agent, setAgent] = useParam("agent");
  const [status, setStatus] = useParam("status");
  const [environment_id] = useParam("environment");
  const isFiltered = useSearch() !== "";
  const url = withQuery("/berth/v1/interactions", {
    search: useDeferredValue(search.trim()),
    agent,
    status,
    environment_id,
  });
  const runs = useList<RunSummary>(url, "interactions", { poll: true, keepOld: true, size: 250 });
  const usage = useGet<{ usage: DailyUsage[] }>(`/berth/v1/usage?days=${DAYS}`, { poll: true }).data?.usage ?? [];
  const saved = useList<Agent>("/v1beta/agents", "agents", { size: 1000 }).data ?? [];
  const ids = [BASE_AGENT, agent, ...saved.map(({ id }) => id), ...usage.map((day) => day.agent)].filter(Boolean);
  const agents = [...new Set(ids.sort())].map((id) => [id, id] as const);
  const statuses = RUN_STATUSES.map((value) => [value, STATUSES[value][0]] as const);

  const newRun = (
    <Link className="button primary" href="/playground">
      <Plus /> New run
    </Link>
  );
  return (
    <Page title="Runs" lead="What your agents did, newest first." actions={newRun}>
      {usage.length > 0 && <UsageChart usage={usage} only={agent} />}
      <search className="row">
        <input
          className="grow"
          type="search"
          aria-label="Search runs"
          placeholder="Search by task or id"
          maxLength={200}
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
        <Select aria-label="Agent" options={[["", "All agents"], ...agents]} value={agent} onChange={setAgent} />
        <Select aria-label="Status" options={[["", "Any status"], ...statuses]} value={status} onChange={setStatus} />
      </search>
      {environment_id && (
        <p className="muted">
          Only runs in <EnvironmentLink id={environment_id} />. <Link href="/runs">Show all</Link>
        </p>
      )}
      <Loaded query={runs}>
        {(items) =>
          items.length > 0 ? (
            <RunTable runs={items} list={runs} />
          ) : isFiltered ? (
            <Empty icon={SearchX} title="No run matches">
              <p>Search looks at a run's id and at the start of its task.</p>
              <Link className="button" href="/runs">
                Clear the filters
              </Link>
            </Empty>
          ) : (
            <Empty icon={Activity} title="No runs yet">
              <p>
                Start one in the playground, from an SDK, or with <code>berth run</code>. You can watch it here as it
                works.
              </p>
              <Link className="button" href="/playground">
                Open the playground
              </Link>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
