import type { Selectable } from "kysely";
import type { AgentConfig } from "../protocol/agent.ts";
import type { RunEvent } from "../protocol/events.ts";
import type { CreateInteraction, Status } from "../protocol/interaction.ts";
import { eventRow } from "./event-log.ts";
import type { Sealer } from "./sealer.ts";
import type { Database, Tables } from "./tables.ts";

/** The request with the agent's part filled in: all that is needed to run it. Its input is the first event. */
export type StoredRequest = Omit<CreateInteraction, "input" | "agent_config"> & {
  agent_config: AgentConfig;
  /** The saved agent's own instruction. */
  agent_instruction?: string;
};

export interface InteractionRecord {
  project: string;
  id: string;
  createdAt: number;
  updatedAt: number;
  parentId: string | null;
  environmentId: string;
  status: Status;
  request: StoredRequest;
  origin: string | null;
}

export class InteractionStore {
  constructor(
    private readonly db: Database,
    private readonly sealer: Sealer,
  ) {}

  async insert(run: InteractionRecord, input: RunEvent): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await db
        .insertInto("interactions")
        .values({
          project: run.project,
          id: run.id,
          created_at: run.createdAt,
          updated_at: run.updatedAt,
          parent_id: run.parentId,
          environment_id: run.environmentId,
          status: run.status,
          request: this.sealer.seal(run.request),
          origin: run.origin,
          deleted: 0,
        })
        .execute();
      await db
        .insertInto("events")
        .values(eventRow(run, 1, input))
        .execute();
    });
  }

  find(project: string, id: string): Promise<InteractionRecord | undefined> {
    return this.newest(project, "id", id);
  }

  latestFrom(project: string, origin: string): Promise<InteractionRecord | undefined> {
    return this.newest(project, "origin", origin);
  }

  /** Hides the interaction, and erases it and its deleted ancestors as soon as no child needs their history. */
  async delete(id: string): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await db.updateTable("interactions").set({ deleted: 1, request: "" }).where("id", "=", id).execute();
      for (let next: string | null = id; next; ) {
        const erased: { id: string; parent_id: string | null } | undefined = await db
          .deleteFrom("interactions")
          .where("id", "=", next)
          .where("deleted", "=", 1)
          .where((row) => row.not(row.exists(db.selectFrom("interactions").select("id").where("parent_id", "=", next))))
          .returning(["id", "parent_id"])
          .executeTakeFirst();
        if (erased) await db.deleteFrom("events").where("interaction_id", "=", erased.id).execute();
        next = erased?.parent_id ?? null;
      }
    });
  }

  private async newest(
    project: string,
    column: "id" | "origin",
    value: string,
  ): Promise<InteractionRecord | undefined> {
    const row = await this.db
      .selectFrom("interactions")
      .selectAll()
      .where("project", "=", project)
      .where(column, "=", value)
      .where("deleted", "=", 0)
      .orderBy("created_at", "desc")
      .limit(1)
      .executeTakeFirst();
    return row && recordOf(row, this.sealer);
  }
}

function recordOf(row: Selectable<Tables["interactions"]>, sealer: Sealer): InteractionRecord {
  return {
    project: row.project,
    id: row.id,
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    parentId: row.parent_id,
    environmentId: row.environment_id,
    status: row.status,
    request: sealer.open(row.request),
    origin: row.origin,
  };
}
