import { MessageSquare, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { path, withQuery } from "../api/http.ts";
import { useGet, useList } from "../api/queries.ts";
import { runUrl } from "../api/runs.ts";
import type { Agent, RunSummary } from "../api/types.ts";
import { useEnvironments } from "../environments/use-environments.ts";
import { useStickToEnd } from "../runs/use-stick-to-end.ts";
import { Field, Select } from "../ui/form.tsx";
import { fromNow, shortId } from "../ui/format.ts";
import { useParam } from "../ui/hooks.ts";
import { AgentLink, BASE_AGENT, EnvironmentLink } from "../ui/links.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Problem } from "../ui/states.tsx";
import { Composer } from "./composer.tsx";
import { Conversation } from "./conversation.tsx";

/** Any other can be chosen on its own page. */
const MAX_SANDBOXES = 50;

/** `last` is the newest run of the chat, if it has begun. */
export function PlaygroundPage({ last }: { last?: string }): ReactNode {
  const [, navigate] = useLocation();
  const goToEnd = useStickToEnd(Boolean(last));
  const previous = useGet<RunSummary>(runUrl(last ?? ""), { enabled: Boolean(last) }).data;
  const agents = useList<Agent>("/v1beta/agents", "agents", { size: 1000 });
  const agent = useParam("agent")[0] || BASE_AGENT;
  const lasting = agents.data?.find(({ id }) => id === agent)?.environment_id;
  const environment = useParam("environment")[0] || (lasting ?? "");

  function show({ id }: { id: string }): void {
    navigate(path`/playground/${id}`, { replace: Boolean(last) });
    goToEnd();
  }

  const lead = previous ? (
    <span>
      With <AgentLink id={previous.agent} />, in <EnvironmentLink id={previous.environment_id} />
    </span>
  ) : (
    "Chat with an agent, and watch each step as it works."
  );
  const restart = last && (
    <Link className="button" href={withQuery("/playground", { agent: previous?.agent })}>
      <Plus /> New chat
    </Link>
  );
  return (
    <div className="chat">
      <Page title="Playground" lead={lead} actions={restart}>
        {last ? (
          <Conversation id={last} onStarted={show} />
        ) : (
          <>
            <Problem error={agents.error} />
            <Setup agents={agents.data ?? []} agent={agent} isLasting={Boolean(lasting)} />
            <Empty icon={MessageSquare} title="What should the agent do?">
              <p>
                It works in a Linux sandbox. Files that you attach go to <code>/workspace</code>.
              </p>
            </Empty>
          </>
        )}
      </Page>
      <Composer {...{ agent, environment, previous }} isReady={!last || Boolean(previous)} onStarted={show} />
    </div>
  );
}

function Setup({ agents, agent, isLasting }: { agents: Agent[]; agent: string; isLasting: boolean }): ReactNode {
  const [, setAgent] = useParam("agent");
  const [environment, setEnvironment] = useParam("environment");
  const { data = [] } = useEnvironments();
  const ids = [...new Set([BASE_AGENT, ...agents.map(({ id }) => id), agent])];
  const labels = new Map([["", isLasting ? "The agent's lasting sandbox" : "A fresh sandbox"]]);
  if (environment) labels.set(environment, shortId(environment));
  for (const { id, status, last_accessed } of data.slice(0, MAX_SANDBOXES)) {
    if (status === "active") labels.set(id, `${shortId(id)}, used ${fromNow(last_accessed)}`);
  }
  const about =
    agent === BASE_AGENT
      ? "The base agent, with no instructions of yours."
      : agents.find(({ id }) => id === agent)?.description;
  return (
    <div className="card pair">
      <Field label="Agent" hint={about}>
        <Select options={ids.map((id) => [id, id])} value={agent} onChange={setAgent} />
      </Field>
      <Field
        label="Sandbox"
        hint={environment && "It keeps its own AGENTS.md, skills, hooks and network rules; the agent's do not apply."}
      >
        <Select options={[...labels]} value={environment} onChange={setEnvironment} />
      </Field>
    </div>
  );
}
