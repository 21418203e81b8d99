import type { CreateInteraction } from "../protocol/interaction.ts";
import type { Page, PageQuery } from "../protocol/paging.ts";
import type { Execution, Trigger } from "../protocol/trigger.ts";
import { readPage } from "./page.ts";
import type { Sealer } from "./sealer.ts";
import type { Database } from "./tables.ts";

export const KEPT_EXECUTIONS = 1000;

/** Records what a version of a saved agent put in an environment, so that the next version can remove it. */
export interface Supplied {
  /** This identifies the blueprint. */
  mark: string;
  paths: string[];
  variables: string[];
  hasNetwork: boolean;
}

export interface TriggerRecord {
  shown: Omit<Trigger, "interaction">;
  request: CreateInteraction;
  /** This is the id of the execution in progress. */
  running?: string;
  /** A borrowed environment existed before the trigger. */
  isBorrowed: boolean;
  supplied?: Supplied;
}

export interface ExecutionRecord {
  shown: Execution;
  /** The history is sorted by this time. */
  at: number;
  /** The id is chosen in advance, so that retries of the launch create only one run. */
  runId: string;
  timeoutSeconds: number;
}

export interface TriggerChange {
  trigger: TriggerRecord;
  executions?: ExecutionRecord[];
}

export interface ResourceKey {
  project: string;
  id: string;
}

/** Stores triggers and their executions. An execution outlives its trigger. */
export class TriggerStore {
  constructor(
    private readonly db: Database,
    private readonly sealer: Sealer,
  ) {}

  async insert(project: string, trigger: TriggerRecord): Promise<void> {
    const row = { project, id: trigger.shown.id, created_at: Date.now(), ...this.columnsOf(trigger) };
    await this.db.insertInto("triggers").values(row).execute();
  }

  async find(key: ResourceKey): Promise<TriggerRecord | undefined> {
    const sealed = await this.sealed(key);
    return sealed === undefined ? undefined : this.sealer.open(sealed);
  }

  async list(project: string, query: PageQuery): Promise<Page<TriggerRecord>> {
    const page = await readPage(this.db.selectFrom("triggers").selectAll().where("project", "=", project), query);
    return { ...page, items: page.items.map((row) => this.sealer.open(row.document)) };
  }

  /** Stores a trigger and executions together. `change` is called again if another writer came first. */
  async change(
    { project, id }: ResourceKey,
    change: (current: TriggerRecord) => TriggerChange | undefined,
  ): Promise<TriggerChange | undefined> {
    for (;;) {
      const sealed = await this.sealed({ project, id });
      const next = sealed === undefined ? undefined : change(this.sealer.open(sealed));
      if (!next) return undefined;
      const isStored = await this.db.transaction().execute(async (db) => {
        const { numUpdatedRows } = await db
          .updateTable("triggers")
          .set(this.columnsOf(next.trigger))
          .where((row) => row.and({ project, id, document: sealed }))
          .executeTakeFirst();
        if (!numUpdatedRows) return false;
        for (const execution of next.executions ?? []) await this.saveExecution(project, execution, db);
        if (next.executions) await this.prune(id, next.executions, db);
        return true;
      });
      if (isStored) return next;
    }
  }

  async delete({ project, id }: ResourceKey): Promise<TriggerRecord | undefined> {
    const query = this.db.deleteFrom("triggers").where((row) => row.and({ project, id }));
    const row = await query.returning("document").executeTakeFirst();
    return row && this.sealer.open(row.document);
  }

  /** Lists the due triggers of all projects. */
  due(): Promise<ResourceKey[]> {
    return this.db.selectFrom("triggers").select(["project", "id"]).where("due_at", "<=", Date.now()).execute();
  }

  /** An execution that has ended never changes. */
  async saveExecution(project: string, execution: ExecutionRecord, db = this.db): Promise<void> {
    const { shown, at, runId, timeoutSeconds } = execution;
    const state = { status: shown.status, document: JSON.stringify(execution) };
    const fixed = { id: shown.id, trigger_id: shown.trigger_id, run_id: runId, timeout_ms: timeoutSeconds * 1000 };
    await db
      .insertInto("trigger_executions")
      .values({ project, created_at: at, ...fixed, ...state })
      .onConflict((same) => same.column("id").doUpdateSet(state).where("trigger_executions.status", "=", "in_progress"))
      .execute();
  }

  async findExecution({ project, id }: ResourceKey): Promise<ExecutionRecord | undefined> {
    const query = this.db.selectFrom("trigger_executions").select("document");
    const row = await query.where((row) => row.and({ project, id })).executeTakeFirst();
    return row && JSON.parse(row.document);
  }

  /** Lists the newest first. */
  async executions({ project, id }: ResourceKey, query: PageQuery): Promise<Page<ExecutionRecord>> {
    const rows = this.db.selectFrom("trigger_executions").selectAll();
    const page = await readPage(rows.where("project", "=", project).where("trigger_id", "=", id), query, "desc");
    return { ...page, items: page.items.map((row) => JSON.parse(row.document)) };
  }

  /** Lists the executions, of all projects, whose run is still to start, has ended, or has timed out. */
  executionsToAdvance(): Promise<ResourceKey[]> {
    return this.db
      .selectFrom("trigger_executions as execution")
      .leftJoin("interactions as run", "run.id", "execution.run_id")
      .select(["execution.project", "execution.id"])
      .where("execution.status", "=", "in_progress")
      .where((row) =>
        row.or([
          row("run.id", "is", null),
          row("run.status", "!=", "in_progress"),
          row.and([
            row("run.id", "not in", this.db.selectFrom("inbox").select("interaction_id").where("type", "=", "cancel")),
            row(row("run.created_at", "+", row.ref("execution.timeout_ms")), "<=", Date.now()),
          ]),
        ]),
      )
      .execute();
  }

  /** Keeps executions that are in progress or have just ended, however many were skipped meanwhile. */
  private async prune(trigger: string, saved: ExecutionRecord[], db: Database): Promise<void> {
    const newest = db.selectFrom("trigger_executions").select("created_at").where("trigger_id", "=", trigger);
    const ended = saved.filter(({ shown }) => shown.status !== "skipped").map(({ shown }) => shown.id);
    await db
      .deleteFrom("trigger_executions")
      .where("trigger_id", "=", trigger)
      .where(
        "created_at",
        "<",
        newest
          .orderBy("created_at", "desc")
          .limit(1)
          .offset(KEPT_EXECUTIONS - 1),
      )
      .where((row) => row.and([row("status", "!=", "in_progress"), ...ended.map((id) => row("id", "!=", id))]))
      .execute();
  }

  private columnsOf(trigger: TriggerRecord): { due_at: number | null; document: string } {
    const { next_run_time } = trigger.shown;
    return { due_at: next_run_time ? Date.parse(next_run_time) : null, document: this.sealer.seal(trigger) };
  }

  private async sealed({ project, id }: ResourceKey): Promise<string | undefined> {
    const query = this.db.selectFrom("triggers").select("document");
    return (await query.where((row) => row.and({ project, id })).executeTakeFirst())?.document;
  }
}
