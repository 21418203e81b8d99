import { History, MessageSquare } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { path, withQuery } from "../api/http.ts";
import { useGet } from "../api/queries.ts";
import type { Agent, AgentSummary } from "../api/types.ts";
import { useParam } from "../ui/hooks.ts";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Overview, Skills } from "./agent-contents.tsx";
import { HookSimulator } from "./hook-simulator.tsx";
import { Versions } from "./versions.tsx";

const PARENT = { href: "/agents", label: "Agents" };
const TABS = { "": "Overview", skills: "Skills", hooks: "Hooks", versions: "Versions" };

export function AgentPage({ id, tab = "" }: { id: string; tab?: string }): ReactNode {
  const page = path`/agents/${id}`;
  // The simulator and the list of versions are always about the newest.
  const canBeOld = (name: string): boolean => name === "" || name === "skills";
  const [asked] = useParam("version");
  const version = canBeOld(tab) ? asked : "";
  const summary = useGet<AgentSummary>(withQuery(path`/berth/v1/agents/${id}/summary`, { version }));

  const actions = (
    <>
      <Link className="button" href={withQuery("/runs", { agent: id })}>
        See its runs
      </Link>
      <Link className="button primary" href={withQuery("/playground", { agent: id })}>
        <MessageSquare /> Chat
      </Link>
    </>
  );
  return (
    <Loaded query={useGet<Agent>(path`/v1beta/agents/${id}`)} parent={PARENT}>
      {(agent) => (
        <Page title={id} parent={PARENT} lead={agent.description} actions={actions}>
          <nav className="tabs" aria-label="Parts of the agent">
            {Object.entries(TABS).map(([name, label]) => (
              <Link
                key={name}
                href={withQuery(name ? `${page}/${name}` : page, canBeOld(name) ? { version } : {})}
                aria-current={name === tab ? "page" : undefined}
              >
                {label}
              </Link>
            ))}
          </nav>
          {version && (
            <p className="callout plain">
              <History />
              <span>
                This is version {version}. <Link href={page}>Show the newest</Link>
              </span>
            </p>
          )}
          <Loaded query={summary}>
            {(contents) => {
              if (tab === "skills") return <Skills skills={contents.skills} />;
              if (tab === "hooks") return <HookSimulator id={id} hooks={contents.hooks} />;
              return tab === "versions" ? (
                <Versions id={id} />
              ) : (
                <Overview summary={contents} agent={version ? undefined : agent} />
              );
            }}
          </Loaded>
        </Page>
      )}
    </Loaded>
  );
}
