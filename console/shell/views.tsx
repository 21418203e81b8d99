import { SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { Link, Redirect, Route, Switch } from "wouter";
import { AgentPage } from "../agents/agent-page.tsx";
import { AgentsPage } from "../agents/agents-page.tsx";
import { CredentialsPage } from "../credentials/credentials-page.tsx";
import { EnvironmentPage } from "../environments/environment-page.tsx";
import { EnvironmentsPage } from "../environments/environments-page.tsx";
import { PlaygroundPage } from "../playground/playground-page.tsx";
import { RunPage } from "../runs/run-page.tsx";
import { RunsPage } from "../runs/runs-page.tsx";
import { TriggerPage } from "../triggers/trigger-page.tsx";
import { TriggersPage } from "../triggers/triggers-page.tsx";
import { Page } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";

export function Views(): ReactNode {
  return (
    <Switch>
      <Route path="/">
        <Redirect to="/runs" replace />
      </Route>
      <Route path="/runs" component={RunsPage} />
      <Route path="/runs/:id">{({ id }) => <RunPage id={id} />}</Route>
      <Route path="/playground/:last?">{({ last }) => <PlaygroundPage last={last} />}</Route>
      <Route path="/agents" component={AgentsPage} />
      <Route path="/agents/:id/:tab?">{({ id, tab }) => <AgentPage id={id} tab={tab} />}</Route>
      <Route path="/environments" component={EnvironmentsPage} />
      <Route path="/environments/:id">{({ id }) => <EnvironmentPage id={id} />}</Route>
      <Route path="/triggers" component={TriggersPage} />
      <Route path="/triggers/:id">{({ id }) => <TriggerPage id={id} />}</Route>
      <Route path="/credentials" component={CredentialsPage} />
      <Route>
        <Page title="Not found">
          <Empty icon={SearchX} title="There is no such page">
            <p>Check the address, or start from the list of runs.</p>
            <Link className="button" href="/runs">
              Go to runs
            </Link>
          </Empty>
        </Page>
      </Route>
    </Switch>
  );
}
