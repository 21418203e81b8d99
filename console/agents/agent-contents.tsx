import { Sparkles } from "lucide-react";
import type { ReactNode } from "react";
import type { Agent, AgentSummary } from "../api/types.ts";
import { whole } from "../ui/format.ts";
import { Digest, EnvironmentLink } from "../ui/links.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Card, Facts, Lines } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";

export function Hosts({ hosts }: { hosts: string[] }): ReactNode {
  const isOpen = hosts.includes("*");
  const named = hosts.filter((host) => host !== "*");
  return (
    <>
      {isOpen && <p>Any public host. An allowlist would narrow this.</p>}
      {(!isOpen || named.length > 0) && <Lines lines={named} none="The network is off." />}
      {!isOpen && named.length > 0 && <p className="muted">All other hosts are blocked.</p>}
    </>
  );
}

export function Overview({ summary, agent }: { summary: AgentSummary; agent?: Agent }): ReactNode {
  const budget = agent?.agent_config?.max_total_tokens;
  return (
    <div className="split">
      <Card title="AGENTS.md">
        {summary.instructions ? (
          <Markdown text={summary.instructions} />
        ) : (
          <p className="muted">This agent has no instructions. Add an AGENTS.md to its folder, and deploy it again.</p>
        )}
      </Card>
      <div className="stack">
        <Card title="Details">
          <Facts
            of={{
              Digest: <Digest digest={summary.digest} />,
              Label: summary.version,
              Model: agent && (agent.agent_config?.model ?? "The server's default"),
              Budget: budget && `${whole(Number(budget))} tokens`,
              Template: agent?.template,
              Sandbox: agent?.environment_id && <EnvironmentLink id={agent.environment_id} />,
            }}
          />
        </Card>
        <Card title="Network policy">
          <Hosts hosts={summary.hosts} />
        </Card>
        {Object.entries({
          Credentials: summary.credentials,
          Tools: summary.tools,
          Sources: summary.sources,
          Needs: summary.needs,
          "Setup script": summary.setup ? [summary.setup.script] : [],
        }).map(
          ([title, lines]) =>
            lines.length > 0 && (
              <Card key={title} title={title}>
                <Lines lines={lines} none="" />
              </Card>
            ),
        )}
      </div>
    </div>
  );
}

export function Skills({ skills }: { skills: AgentSummary["skills"] }): ReactNode {
  if (skills.length === 0) {
    return (
      <Empty icon={Sparkles} title="No skills">
        <p>
          Add <code>skills/NAME/SKILL.md</code> to the agent's folder, and deploy it again.
        </p>
      </Empty>
    );
  }
  return skills.map(({ name, version, description, body, files }) => (
    <Card key={name} title={name} aside={<span className="muted">{version}</span>}>
      <p className="muted">{description}</p>
      <details open={skills.length <= 3}>
        <summary>SKILL.md</summary>
        <Markdown text={body} />
      </details>
      {Object.keys(files).length > 0 && (
        <details>
          <summary>Other files ({Object.keys(files).length})</summary>
          <Lines lines={Object.keys(files)} none="" />
        </details>
      )}
    </Card>
  ));
}
