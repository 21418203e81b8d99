import { Bot } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { path } from "../api/http.ts";
import { useList } from "../api/queries.ts";
import type { Agent } from "../api/types.ts";
import { Code } from "../ui/code.tsx";
import { Page } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";
import { type Column, ListTable } from "../ui/table.tsx";

const COLUMNS: Column<Agent>[] = [
  {
    name: "Agent",
    cell: ({ id, description }) => (
      <>
        <Link className="row-link" href={path`/agents/${id}`}>
          {id}
        </Link>
        <small className="clamp">{description}</small>
      </>
    ),
  },
  { name: "Model", className: "wide", cell: ({ agent_config }) => agent_config?.model ?? "The server's default" },
  {
    name: "Sandbox",
    className: "wide",
    cell: ({ environment_id }) => (environment_id ? "Lasting" : "Fresh for each run"),
  },
];

export function AgentsPage(): ReactNode {
  const list = useList<Agent>("/v1beta/agents", "agents");
  return (
    <Page title="Agents" lead="Saved agents, with their instructions, skills and guards.">
      <ListTable label="Agents" columns={COLUMNS} list={list}>
        <Empty icon={Bot} title="No saved agents yet">
          <p>An agent is a folder of Markdown. Make one, and deploy it to this server:</p>
          <Code text={"berth init my-agent\nberth deploy my-agent"} />
        </Empty>
      </ListTable>
    </Page>
  );
}
