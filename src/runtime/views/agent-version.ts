import { summarise } from "../../bundle/summary.ts";
import type { AgentVersion } from "../../protocol/agent.ts";
import { redacted } from "../../protocol/redact.ts";
import type { AgentSummary, Change } from "../../protocol/summary.ts";
import type { AgentRecord } from "../../store/agent-store.ts";
import type { Agents } from "../agents/agents.ts";
import type { Bundles } from "../agents/bundles.ts";

/** Shows a saved agent's versions, as reviewers see them. */
export class AgentVersions {
  constructor(
    private readonly agents: Agents,
    private readonly bundles: Bundles,
  ) {}

  async describe(project: string, record: AgentRecord): Promise<AgentVersion> {
    const { digest, version: label } = await this.summarise(project, record);
    const { version, savedAt, definition } = record;
    return { version, label, digest, create_time: new Date(savedAt).toISOString(), agent: redacted(definition) };
  }

  async list(project: string, id: string): Promise<AgentVersion[]> {
    return Promise.all((await this.agents.versions(project, id)).map((record) => this.describe(project, record)));
  }

  /** Summarises the newest version, unless another is named. */
  async summary(project: string, id: string, version?: number): Promise<AgentSummary> {
    return this.summarise(project, await this.agents.version(project, id, version));
  }

  async changes(project: string, id: string, from: number, to?: number): Promise<Change[]> {
    const { changesBetween } = await import("../../bundle/changes.ts");
    return changesBetween(await this.summary(project, id, from), await this.summary(project, id, to));
  }

  private async summarise(project: string, record: AgentRecord): Promise<AgentSummary> {
    const { definition, blueprint } = await this.agents.withTemplate(project, record);
    const bundle = await this.bundles.load(project, blueprint.bundleDigest);
    const { system_instruction: instructions, tools } = definition;
    return summarise(bundle, bundle.hashes, { instructions, tools, environment: blueprint.config });
  }
}
