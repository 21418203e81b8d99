import type { Agent } from "../protocol/agent.ts";
import type { Page, PageQuery } from "../protocol/paging.ts";
import type { StoredConfig } from "./environment-store.ts";
import { readPage } from "./page.ts";
import type { Database } from "./tables.ts";

/** What a new environment is made from. */
export interface Blueprint {
  /** A frozen disk to fork. */
  disk?: string;
  config: StoredConfig;
  bundleDigest: string;
}

export interface AgentRecord {
  definition: Agent;
  blueprint: Blueprint;
}

export class AgentStore {
  constructor(private readonly db: Database) {}

  /** False when the id is taken. */
  async insert(project: string, { definition, blueprint }: AgentRecord): Promise<boolean> {
    const result = await this.db
      .insertInto("agents")
      .values({
        project,
        id: definition.id,
        created_at: Date.now(),
        definition: JSON.stringify(definition),
        blueprint: JSON.stringify(blueprint),
      })
      .onConflict((conflict) => conflict.doNothing())
      .executeTakeFirst();
    return Boolean(result.numInsertedOrUpdatedRows);
  }

  async find(project: string, id: string): Promise<AgentRecord | undefined> {
    const row = await this.db
      .selectFrom("agents")
      .select(["definition", "blueprint"])
      .where("project", "=", project)
      .where("id", "=", id)
      .executeTakeFirst();
    return row && { definition: JSON.parse(row.definition), blueprint: JSON.parse(row.blueprint) };
  }

  async list(project: string, query: PageQuery): Promise<Page<Agent>> {
    const agents = this.db.selectFrom("agents").select(["id", "created_at", "definition"]);
    const page = await readPage(agents.where("project", "=", project), query);
    return { ...page, items: page.items.map((row) => JSON.parse(row.definition)) };
  }

  async delete(project: string, id: string): Promise<void> {
    await this.db.deleteFrom("agents").where("project", "=", project).where("id", "=", id).execute();
  }
}
