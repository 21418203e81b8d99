import { parseTemplateRef, type Template, TemplateSchema, type UpdateTemplate } from "../../protocol/agent.ts";
import { BerthError } from "../../protocol/errors.ts";
import { mapPage, type Page, type PageQuery } from "../../protocol/paging.ts";
import { redacted } from "../../protocol/redact.ts";
import { patched } from "../../protocol/update-mask.ts";
import { validate } from "../../protocol/validate.ts";
import type { TemplateRecord } from "../../store/agent-store.ts";
import type { Store } from "../../store/store.ts";
import type { Environments } from "../environments/environments.ts";
import { checkTools } from "../runs/toolset.ts";
import type { McpServers } from "./mcp-servers.ts";

type TemplateView = Template & { create_time: string };

/** Versioned definitions that agents are made from. A version never changes. */
export class Templates {
  constructor(
    private readonly store: Pick<Store, "agents" | "templates">,
    private readonly environments: Environments,
    private readonly mcp: McpServers,
  ) {}

  async create(project: string, template: Template): Promise<TemplateView> {
    await this.check(project, template);
    const record = await this.store.templates.insert(project, template.id, { template });
    if (record) return viewOf(record);
    throw new BerthError("already_exists", `The template "${template.id}" exists. Update it, or use another id.`);
  }

  /** `ref` is `name`, `name@latest` or `name@v2`. */
  async get(project: string, ref: string): Promise<TemplateRecord> {
    const { name, version } = parseTemplateRef(ref);
    const record = await this.store.templates.find(project, name, version);
    if (record) return record;
    throw new BerthError("not_found", `There is no template "${ref}". Name one as NAME@v1 or NAME@latest.`);
  }

  async view(project: string, ref: string): Promise<TemplateView> {
    return viewOf(await this.get(project, ref));
  }

  async list(project: string, query: PageQuery): Promise<Page<TemplateView>> {
    return mapPage(await this.store.templates.newest.list(project, query), viewOf);
  }

  /** Makes the next version, from the one that `ref` names. */
  async update(project: string, ref: string, changes: UpdateTemplate, mask?: string[]): Promise<TemplateView> {
    const { template: from } = await this.get(project, ref);
    const newest = await this.get(project, from.id);
    const template = validate(TemplateSchema, { ...patched(from, changes, mask), id: from.id });
    await this.check(project, template);
    return viewOf(await this.store.templates.supersede(project, from.id, newest, { template }));
  }

  /** With all its versions. */
  async delete(project: string, ref: string): Promise<void> {
    const { id } = (await this.get(project, ref)).template;
    for await (const { definition } of this.store.agents.newest.all(project)) {
      if (parseTemplateRef(definition.template ?? "").name !== id) continue;
      const fix = "Delete that agent or change its template first.";
      throw new BerthError("failed_precondition", `The agent "${definition.id}" uses the template "${id}". ${fix}`);
    }
    await this.store.templates.delete(project, id);
  }

  private async check(project: string, { tools, environment }: Template): Promise<void> {
    await checkTools(this.mcp, project, tools);
    if (environment) await this.environments.base(project, environment);
  }
}

function viewOf({ template, version, savedAt }: TemplateRecord): TemplateView {
  return { ...redacted(template), id: `${template.id}@v${version}`, create_time: new Date(savedAt).toISOString() };
}
