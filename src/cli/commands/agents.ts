import type { Agent, AgentVersion } from "../../protocol/agent.ts";
import { type Api, path } from "../api.ts";
import { type ListOptions, printList } from "../table.ts";
import { plain, printJson, tell } from "../terminal.ts";

export async function listAgents(api: Api, options: ListOptions): Promise<undefined> {
  printList(
    await api.list<Agent>("/agents", "agents"),
    {
      ID: ({ id }) => id,
      BASE: ({ base_agent, template }) => template ?? base_agent,
      DESCRIPTION: ({ description }) => description?.slice(0, 80),
    },
    options,
    "There are no saved agents. Save one with: berth deploy FOLDER",
  );
}

export async function getAgent(api: Api, id: string): Promise<undefined> {
  printJson(await api.call("GET", path`/agents/${id}`));
}

export async function listVersions(api: Api, id: string, options: ListOptions): Promise<undefined> {
  printList(
    await api.list<AgentVersion>(path`/berth/v1/agents/${id}/versions`, "versions"),
    { VERSION: ({ version }) => version, LABEL: ({ label }) => label, SAVED: ({ create_time }) => create_time },
    options,
    "",
  );
}

export async function removeAgent(api: Api, id: string): Promise<undefined> {
  await api.call("DELETE", path`/agents/${id}`);
  tell(`Deleted ${plain(id)} and its versions.`);
}
