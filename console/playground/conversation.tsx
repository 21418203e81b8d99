import type { ReactNode } from "react";
import { Link } from "wouter";
import { hasStatus, path } from "../api/http.ts";
import { useGet } from "../api/queries.ts";
import type { RunSummary } from "../api/types.ts";
import { Ending } from "../runs/run-controls.tsx";
import { StepView } from "../runs/step-view.tsx";
import { runUrl, useRun } from "../runs/use-run.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { compact, plural } from "../ui/format.ts";
import { Problem } from "../ui/states.tsx";

/** The rest is on the runs' own pages. */
const MAX_TURNS = 20;
const MAX_STEPS = 40;

interface Props {
  id: string;
  onStarted(run: { id: string }): void;
}

/** The turns up to this one, found by following each to its parent. */
export function Conversation({ id, onStarted, depth = 1 }: Props & { depth?: number }): ReactNode {
  const { data: run, error } = useGet<RunSummary>(runUrl(id));
  if (!run)
    return hasStatus(error, 404) ? <p className="muted">Earlier turns were deleted.</p> : <Problem error={error} />;
  const earlier = run.previous_interaction_id;
  return (
    <>
      {earlier && depth < MAX_TURNS && <Conversation id={earlier} onStarted={onStarted} depth={depth + 1} />}
      {earlier && depth >= MAX_TURNS && <Link href={path`/playground/${earlier}`}>Go to earlier turns</Link>}
      <TurnView key={id} run={run} isLast={depth === 1} onStarted={onStarted} />
    </>
  );
}

function TurnView({ run, isLast, onStarted }: Omit<Props, "id"> & { run: RunSummary; isLast: boolean }): ReactNode {
  const state = useRun(run.id);
  const { steps, outcome } = state;
  const skipped = Math.max(0, steps.length - 1 - MAX_STEPS);
  const page = path`/runs/${run.id}`;
  return (
    <div className="stack tight">
      <ol className="steps">
        {steps.toSpliced(1, skipped).map((step) => (
          <li key={step.index}>
            <StepView step={step} hasEnded={Boolean(outcome)} />
            {step.index === 0 && skipped > 0 && (
              <p className="turn-note">
                <Link href={page}>{plural(skipped, "earlier step")}</Link>
              </p>
            )}
          </li>
        ))}
      </ol>
      <Problem error={state.error} />
      <p className="turn-note row">
        <span role="status">
          <StatusBadge status={outcome?.status ?? run.status} />
        </span>
        {compact(state.tokens)} tokens
        <Link href={page}>Open the run</Link>
      </p>
      {isLast && <Ending run={run} state={state} onStarted={onStarted} />}
    </div>
  );
}
