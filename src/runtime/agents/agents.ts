import {
  type Agent,
  AgentSchema,
  BASE_AGENTS,
  type CreateAgent,
  isBaseAgent,
  parseTemplateRef,
  type UpdateAgent,
} from "../../protocol/agent.ts";
import { BerthError } from "../../protocol/errors.ts";
import { mapPage, type Page, type PageQuery } from "../../protocol/paging.ts";
import { redacted } from "../../protocol/redact.ts";
import { patched } from "../../protocol/update-mask.ts";
import { validate } from "../../protocol/validate.ts";
import type { AgentContent, AgentRecord, AgentStore, Blueprint } from "../../store/agent-store.ts";
import type { Environments } from "../environments/environments.ts";
import { checkTools } from "../runs/toolset.ts";
import { deployedBase } from "./deployed-base.ts";
import type { McpServers } from "./mcp-servers.ts";
import type { Templates } from "./templates.ts";

export const KEPT_VERSIONS = 50;
const OTHER_BASE_AGENT = /^(antigravity-|deep-research-)/;

interface Parts {
  store: AgentStore;
  templates: Templates;
  environments: Environments;
  mcp: McpServers;
  maxAgents: number;
}

export class Agents {
  constructor(private readonly parts: Parts) {}

  async create(project: string, { environment: own, environment_id: _, ...definition }: CreateAgent): Promise<Agent> {
    const { templates, environments } = this.parts;
    await this.check(project, definition);
    const template = definition.template ? (await templates.get(project, definition.template)).template : undefined;
    const lasting = own ?? (definition.base_environment ? undefined : template?.environment);
    const blueprint = await environments.base(project, lasting ?? definition.base_environment);
    if (!lasting) return viewOf(await this.insert(project, { definition, blueprint }));

    const { id: environment_id } = await environments.resolve(project, "remote", blueprint);
    const record = await this.insert(project, { definition: { ...definition, environment_id }, blueprint });
    await environments.hold(project, environment_id, holderOf(definition));
    return viewOf(record);
  }

  /** The agent as it runs: with what it leaves unset taken from its template. */
  async get(project: string, id: string): Promise<AgentRecord> {
    if (OTHER_BASE_AGENT.test(id) && !isBaseAgent(id) && !(await this.parts.store.find(project, id))) {
      const fix = `Run one of ${BASE_AGENTS.join(", ")}.`;
      throw new BerthError("invalid_request", `Berth does not support Google's agent "${id}". ${fix}`);
    }
    return this.withTemplate(project, await this.stored(project, id));
  }

  async withTemplate(project: string, record: AgentRecord): Promise<AgentRecord> {
    if (!record.definition.template) return record;
    const { environment: _, ...inherited } = (await this.parts.templates.get(project, record.definition.template))
      .template;
    return { ...record, definition: { ...inherited, ...record.definition } };
  }

  async view(project: string, id: string): Promise<Agent> {
    return viewOf(await this.stored(project, id));
  }

  /** `template` is `name` for any version, or `name@v2` or `name@latest` for agents that say just that. */
  async list(project: string, { template, ...query }: PageQuery & { template?: string }): Promise<Page<Agent>> {
    const matches = ({ definition: { template: used = "" } }: AgentRecord): boolean =>
      used === template || parseTemplateRef(used).name === template;
    return mapPage(await this.parts.store.newest.list(project, query, template ? matches : undefined), viewOf);
  }

  /** Newest first. */
  async versions(project: string, id: string): Promise<AgentRecord[]> {
    await this.stored(project, id);
    return this.parts.store.history(project, id);
  }

  /** The newest, unless another is named. */
  async version(project: string, id: string, version?: number): Promise<AgentRecord> {
    const record = await this.parts.store.find(project, id, version);
    if (record) return record;
    await this.stored(project, id);
    throw new BerthError(
      "not_found",
      `"${id}" has no version ${version}. See those it has: berth agents versions ${id}`,
    );
  }

  async update(project: string, id: string, changes: UpdateAgent, mask?: string[]): Promise<Agent> {
    const current = await this.stored(project, id);
    const { environment_id } = current.definition;
    const definition = validate(AgentSchema, { ...patched(current.definition, changes, mask), id, environment_id });
    await this.check(project, definition);
    const hasNewBase = mask && !mask.includes("*") ? mask.includes("base_environment") : "base_environment" in changes;
    if (hasNewBase) refuseIfLasting(current);
    const blueprint = hasNewBase
      ? await this.parts.environments.base(project, definition.base_environment)
      : current.blueprint;
    return viewOf(await this.supersede(project, current, { definition, blueprint }));
  }

  /** Saves an agent, or its next version, whose own files are those that were uploaded to an environment. */
  async deploy(project: string, definition: Agent, filesFrom: string): Promise<AgentRecord> {
    await this.check(project, definition);
    const current = await this.parts.store.find(project, definition.id);
    if (current) refuseIfLasting(current);
    const blueprint = await deployedBase(this.parts.environments, project, filesFrom, definition.base_environment);
    const content = { definition, blueprint };
    return current ? this.supersede(project, current, content) : this.insert(project, content);
  }

  /** Makes an earlier version, by default the one before this, the next version. */
  async rollBack(project: string, id: string, version?: number): Promise<AgentRecord> {
    const current = await this.stored(project, id);
    const earlier = await this.version(project, id, version ?? current.version - 1);
    await this.check(project, earlier.definition);
    return this.supersede(project, current, earlier);
  }

  async delete(project: string, id: string): Promise<void> {
    const { store, environments } = this.parts;
    const { definition } = await this.stored(project, id);
    if (definition.environment_id)
      await environments.releaseHold(project, definition.environment_id, holderOf(definition));
    await this.discard(await store.delete(project, id), []);
  }

  private async stored(project: string, id: string): Promise<AgentRecord> {
    const agent = await this.parts.store.find(project, id);
    if (agent) return agent;
    const fix = `Create it, or run a base agent: ${BASE_AGENTS.join(", ")}.`;
    throw new BerthError("not_found", `There is no saved agent "${id}". ${fix}`);
  }

  private async check(project: string, { base_agent, template, tools }: Agent): Promise<void> {
    if (template) await this.parts.templates.get(project, template);
    else if (!base_agent)
      throw new BerthError("invalid_request", `"base_agent" is required. Send ${BASE_AGENTS.join(" or ")}.`);
    await checkTools(this.parts.mcp, project, tools);
  }

  private async insert(project: string, content: AgentContent): Promise<AgentRecord> {
    const { store, environments, maxAgents } = this.parts;
    const { id, environment_id } = content.definition;
    const isFull = (await store.newest.count(project)) >= maxAgents;
    const record = isFull ? undefined : await store.insert(project, id, content);
    if (record) return record;
    if (environment_id) await environments.delete(project, environment_id);
    await this.discard([content], []);
    throw isFull
      ? new BerthError(
          "failed_precondition",
          `A project holds ${maxAgents} agents. Delete some, or raise BERTH_MAX_AGENTS.`,
        )
      : new BerthError("already_exists", `The agent "${id}" exists. Update it, or use another id.`);
  }

  private async supersede(project: string, current: AgentRecord, content: AgentContent): Promise<AgentRecord> {
    const { store } = this.parts;
    const { id } = current.definition;
    try {
      return await store.supersede(project, id, current, content);
    } finally {
      const versions = await store.history(project, id);
      const dropped = versions.splice(KEPT_VERSIONS);
      for (const { version } of dropped.toReversed()) await store.forget(project, id, version);
      await this.discard([content, ...dropped], versions);
    }
  }

  /** Versions share disks, so one goes only with its last user. */
  private async discard(gone: { blueprint: Blueprint }[], kept: { blueprint: Blueprint }[]): Promise<void> {
    const spared = new Set(kept.map(({ blueprint }) => blueprint.disk));
    for (const { blueprint } of gone) {
      if (!spared.has(blueprint.disk)) await this.parts.environments.discardBase(blueprint);
      spared.add(blueprint.disk);
    }
  }
}

function viewOf({ definition }: AgentRecord): Agent {
  return redacted(definition);
}

function holderOf({ id }: Agent): string {
  return `agent "${id}"`;
}

function refuseIfLasting({ definition: { id, environment_id } }: AgentRecord): void {
  if (!environment_id) return;
  const fix = `Upload files to its environment ${environment_id}, or delete the agent first.`;
  throw new BerthError("failed_precondition", `"${id}" runs in one lasting sandbox, so it takes no new base. ${fix}`);
}
