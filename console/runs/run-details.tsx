import type { ReactNode } from "react";
import { useFollowUps } from "../api/runs.ts";
import type { RunSummary } from "../api/types.ts";
import { compact, duration, whole } from "../ui/format.ts";
import { AgentLink, Digest, EnvironmentLink, RunLink } from "../ui/links.tsx";
import { Card, Facts } from "../ui/page.tsx";
import { Time, useNow } from "../ui/time.tsx";
import type { RunState } from "./timeline.ts";
import { TrafficList } from "./traffic-list.tsx";

const NEARLY_SPENT = 0.8;

export function RunDetails({ run, state }: { run: RunSummary; state: RunState }): ReactNode {
  const isLive = run.status === "in_progress" && !state.outcome;
  const now = useNow(isLive && 1000);
  const followUps = useFollowUps(run);
  const tokens = Math.max(state.tokens, run.tokens);
  const share = Math.min(1, tokens / run.budget);
  const end = isLive ? now : (state.outcome?.at ?? Date.parse(run.updated));
  return (
    <div className="stack side">
      <Card title="Budget" aside={<span className="muted">{Math.round(share * 100)}%</span>}>
        <progress className={share >= NEARLY_SPENT ? "warn" : ""} aria-label="Budget used" value={share} />
        <p className="muted">
          <strong>{whole(tokens)}</strong> of {run.budget < 1e6 ? whole(run.budget) : compact(run.budget)} tokens
        </p>
      </Card>
      <Card title="Details">
        <Facts
          of={{
            Agent: <AgentLink id={run.agent} />,
            Digest: state.digest && <Digest digest={state.digest} />,
            Model: run.model,
            Environment: <EnvironmentLink id={run.environment_id} />,
            Started: <Time at={run.created} />,
            Duration: duration(end - Date.parse(run.created)),
            Follows: run.previous_interaction_id && <RunLink id={run.previous_interaction_id} />,
            "Followed by": followUps.length > 0 && followUps.map(({ id }) => <RunLink key={id} id={id} />),
          }}
        />
      </Card>
      <Card title="Network">
        {state.traffic.length > 0 ? <TrafficList traffic={state.traffic} /> : <p className="muted">No connections.</p>}
      </Card>
    </div>
  );
}
