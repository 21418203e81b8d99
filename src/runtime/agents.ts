import { type Agent, BASE_AGENTS } from "../protocol/agent.ts";
import { BerthError } from "../protocol/errors.ts";
import { mapPage, type Page, type PageQuery } from "../protocol/paging.ts";
import { redacted } from "../protocol/redact.ts";
import type { AgentRecord, AgentStore } from "../store/agent-store.ts";
import type { Environments } from "./environments.ts";
import type { McpServers } from "./mcp-servers.ts";
import { checkTools } from "./runs/toolset.ts";

export class Agents {
  constructor(
    private readonly store: AgentStore,
    private readonly environments: Environments,
    private readonly mcp: McpServers,
  ) {}

  async create(project: string, definition: Agent): Promise<Agent> {
    await checkTools(this.mcp, project, definition.tools);
    const blueprint = await this.environments.base(project, definition.base_environment);
    if (await this.store.insert(project, definition.id, { definition, blueprint })) return redacted(definition);
    await this.environments.discardBase(blueprint);
    throw new BerthError("already_exists", `The agent "${definition.id}" exists. Delete it first, or use another id.`);
  }

  async get(project: string, id: string): Promise<AgentRecord> {
    const agent = await this.store.find(project, id);
    if (agent) return agent;
    throw new BerthError(
      "not_found",
      `There is no saved agent "${id}". Create it, or run a base agent: ${BASE_AGENTS.join(", ")}.`,
    );
  }

  async view(project: string, id: string): Promise<Agent> {
    return redacted((await this.get(project, id)).definition);
  }

  async list(project: string, query: PageQuery): Promise<Page<Agent>> {
    return mapPage(await this.store.list(project, query), ({ definition }) => redacted(definition));
  }

  async delete(project: string, id: string): Promise<void> {
    const { blueprint } = await this.get(project, id);
    await this.store.delete(project, id);
    await this.environments.discardBase(blueprint);
  }
}
