import type { Agent, AgentVersion } from "../../protocol/agent.ts";
import type { Change } from "../../protocol/summary.ts";
import { type Api, path } from "../api.ts";
import { printChanges } from "../changes.ts";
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
    {
      VERSION: ({ version }) => version,
      LABEL: ({ label }) => label,
      DIGEST: ({ digest }) => digest.slice(0, 19),
      SAVED: ({ create_time }) => create_time,
    },
    options,
    "",
  );
}

export async function removeAgent(api: Api, id: string): Promise<undefined> {
  await api.call("DELETE", path`/agents/${id}`);
  tell(`Deleted ${plain(id)} and its versions.`);
}

export async function rollBack(api: Api, id: string, version: number | undefined): Promise<undefined> {
  const saved = await api.call<AgentVersion>("POST", path`/berth/v1/agents/${id}:rollback`, { version });
  const query = `?from=${saved.version - 1}&to=${saved.version}`;
  printChanges((await api.call<{ changes: Change[] }>("GET", path`/berth/v1/agents/${id}/changes` + query)).changes);
  tell(
    plain(
      `${id} is again what version ${version ?? saved.version - 2} was, as version ${saved.version}, ${saved.digest}.`,
    ),
  );
}
