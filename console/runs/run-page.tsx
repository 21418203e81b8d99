import { ArrowDown, SearchX } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { useLocation } from "wouter";
import { path } from "../api/http.ts";
import { useGet } from "../api/queries.ts";
import { runUrl } from "../api/runs.ts";
import type { RunSummary } from "../api/types.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { Select } from "../ui/form.tsx";
import { plural } from "../ui/format.ts";
import { useParam } from "../ui/hooks.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded, Problem } from "../ui/states.tsx";
import { CancelButton, ContinueForm, Ending } from "./run-controls.tsx";
import { RunDetails } from "./run-details.tsx";
import { filterSteps, STEP_FILTERS } from "./step-filter.ts";
import { StepList } from "./step-list.tsx";
import { useRun } from "./use-run.ts";
import { useStickToEnd } from "./use-stick-to-end.ts";

const PARENT = { href: "/runs", label: "Runs" };
const FILTERS = Object.entries(STEP_FILTERS).map(([value, { label }]) => [value, label] as const);

export function RunPage({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useGet<RunSummary>(runUrl(id))} parent={PARENT}>
      {(run) => <Run run={run} />}
    </Loaded>
  );
}

function Run({ run }: { run: RunSummary }): ReactNode {
  const state = useRun(run.id);
  const [, navigate] = useLocation();
  const [filter, setFilter] = useParam("show");
  const [words, setWords] = useParam("find");
  const steps = useMemo(() => filterSteps(state.steps, filter, words), [state.steps, filter, words]);
  const status = state.outcome?.status ?? run.status;
  const isLive = status === "in_progress";
  const goToEnd = useStickToEnd(isLive);
  const open = ({ id }: RunSummary): void => navigate(path`/runs/${id}`);

  return (
    <Page
      title={run.title || "Untitled run"}
      parent={PARENT}
      lead={
        <>
          <span role="status">
            <StatusBadge status={status} />
          </span>
          <span className="mono">{run.id}</span>
        </>
      }
    >
      <div className="split">
        <div className="stack">
          <div className="row toolbar">
            <input
              type="search"
              aria-label="Find in steps"
              placeholder="Find in steps"
              value={words}
              onChange={(event) => setWords(event.target.value)}
            />
            <Select
              aria-label="Steps to show"
              options={[["", "All steps"], ...FILTERS]}
              value={filter}
              onChange={setFilter}
            />
            <span className="muted grow count">
              {steps.length < state.steps.length && `${steps.length} of `}
              {plural(state.steps.length, "step")}
            </span>
            <button type="button" className="icon" aria-label="Go to the end" title="Go to the end" onClick={goToEnd}>
              <ArrowDown />
            </button>
            {isLive && <CancelButton id={run.id} />}
          </div>
          {steps.length === 0 && state.steps.length > 0 && (
            <Empty icon={SearchX} title="No step matches">
              <p>Try other words, or show all steps.</p>
            </Empty>
          )}
          <StepList steps={steps} hasEnded={Boolean(state.outcome)} />
          <Problem error={state.error} />
          {isLive && !state.error && <p className="working">Working…</p>}
          {state.outcome && (
            <>
              <Ending run={run} state={state} onStarted={open} />
              <ContinueForm run={run} onStarted={open} />
            </>
          )}
        </div>
        <RunDetails run={run} state={state} />
      </div>
    </Page>
  );
}
