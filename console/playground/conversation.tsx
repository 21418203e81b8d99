import type { ReactNode } from "react";
import { Link } from "wouter";
import { path } from "../api/http.ts";
import type { RunSummary } from "../api/types.ts";
import { Ending } from "../runs/run-controls.tsx";
import { StepView } from "../runs/step-view.tsx";
import { useRun } from "../runs/use-run.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { compact, plural } from "../ui/format.ts";
import { Loaded, Problem } from "../ui/states.tsx";
import { useTurns } from "./use-turns.ts";

/** The rest is on the run's own page. */
const MAX_STEPS = 40;

interface Props {
  id: string;
  onStarted(run: { id: string }): void;
}

export function Conversation({ id, onStarted }: Props): ReactNode {
  return (
    <Loaded query={useTurns(id)}>
      {(turns) => (
        <>
          {turns[0]?.previous_interaction_id && (
            <Link href={path`/playground/${turns[0].previous_interaction_id}`}>Go to earlier turns</Link>
          )}
          {turns.map((run) => (
            <TurnView key={run.id} run={run} isLast={run.id === id} onStarted={onStarted} />
          ))}
        </>
      )}
    </Loaded>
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
