import { type SelectQueryBuilder, sql } from "kysely";
import type { AgentConfig, BaseAgent } from "../protocol/agent.ts";
import { BerthError } from "../protocol/errors.ts";
import type { RunEvent } from "../protocol/events.ts";
import type { CreateInteraction, Status } from "../protocol/interaction.ts";
import { mapPage, type Page } from "../protocol/paging.ts";
import type { RunQuery } from "../protocol/run-summary.ts";
import { eventRow } from "./event-log.ts";
import { Inbox } from "./inbox.ts";
import { readPage } from "./page.ts";
import type { Sealer } from "./sealer.ts";
import type { Database, Tables } from "./tables.ts";

/** The agent's part is filled in, so this is all that is needed to run the request. Its input is the first event. */
export type StoredRequest = Omit<CreateInteraction, "input" | "agent_config"> & {
  agent_config: AgentConfig;
  /** This is the saved agent's own instruction. */
  agent_instruction?: string;
  /** The script of `--setup`. */
  setup?: string;
  /** Decides what the file tools are called in steps. */
  base_agent?: BaseAgent;
  /** A branch goes on from this step of its parent. */
  branched_at_step?: number;
  /** This is set if its input answers its parent's function calls. Equal answers have equal digests. */
  answer_digest?: string;
  /** This is set once its own function calls are answered. It is kept here to outlive the run that answered. */
  answer?: Answer;
};

export interface Answer {
  /** The answer started this run. */
  id: string;
  digest: string;
  /** This many clients have sent the answer and have not hung up. */
  clients: number;
}

/** The parent's function calls were answered before. */
export class AlreadyAnswered extends Error {}

export interface InteractionRecord {
  project: string;
  id: string;
  createdAt: number;
  updatedAt: number;
  parentId: string | null;
  /** A branch goes on from this event of its parent. */
  parentSeq?: number;
  environmentId: string;
  status: Status;
  request: StoredRequest;
  origin: string | null;
  /** This is the start of the input. */
  title: string;
  /** The run has spent this much so far, as budgets count it. */
  tokens: number;
  /** Only this process may write the run's events. */
  owner: string;
}

/** A run has this owner while it waits for any replica to take it. */
export const NOBODY = "";

type Row = Tables["interactions"];
type Rows = SelectQueryBuilder<Tables, "interactions", Row>;

export class InteractionStore {
  constructor(
    private readonly db: Database,
    private readonly sealer: Sealer,
  ) {}

  async insert(run: InteractionRecord, input: RunEvent): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      if (run.parentId) {
        // A delete of the parent either comes first or sees its child.
        if (!(await lock(db, run.parentId))) {
          throw new BerthError("not_found", `The interaction "${run.parentId}" has just been deleted. Name another.`);
        }
        const digest = run.request.answer_digest;
        if (digest) {
          await this.writeAnswer(db, run.parentId, (earlier) => {
            if (earlier) throw new AlreadyAnswered();
            return { id: run.id, digest, clients: 1 };
          });
        }
      }
      const first = eventRow(run, 1, input);
      await db.insertInto("interactions").values(this.rowOf(run)).execute();
      await db.insertInto("events").values(first).execute();
    });
  }

  /** Counts a client that has sent a run's answer again, or has hung up. Gives how many there are now. */
  async countClient(id: string, change: 1 | -1): Promise<number> {
    const count = (answer?: Answer): Answer | undefined => answer && { ...answer, clients: answer.clients + change };
    return (await this.db.transaction().execute((db) => this.writeAnswer(db, id, count)))?.clients ?? 0;
  }

  find(project: string, id: string): Promise<InteractionRecord | undefined> {
    return this.first(this.visible(project).where("id", "=", id));
  }

  latestFrom(project: string, origin: string): Promise<InteractionRecord | undefined> {
    return this.first(this.visible(project).where("origin", "=", origin).orderBy("created_at", "desc"));
  }

  /** The newest run comes first. */
  async list(
    project: string,
    { agent, status, environment_id, previous_interaction_id: parent_id, search, ...query }: RunQuery,
  ): Promise<Page<InteractionRecord>> {
    let runs = this.visible(project).where((row) => row.and({ agent, status, environment_id, parent_id }));
    if (search) {
      const pattern = `%${search.replace(/[!%_]/g, "!$&")}%`;
      runs = runs.where(sql<boolean>`(id = ${search} or lower(title) like lower(${pattern}) escape '!')`);
    }
    return mapPage(await readPage(runs, query, "desc"), (row) => this.recordOf(row));
  }

  /** Lists one batch, across projects. It leaves out runs from the terminal, and those kept only as history. */
  async endedBefore(time: number, { hidden }: { hidden: boolean }): Promise<string[]> {
    const rows = await this.db
      .selectFrom("interactions")
      .select("id")
      .where("hidden", "=", Number(hidden))
      .where("updated_at", "<", time)
      .where("origin", "is", null)
      .where("status", "!=", "in_progress")
      .where("request", "!=", "")
      .limit(1000)
      .execute();
    return rows.map(({ id }) => id);
  }

  /** Lists unfinished runs of every project, oldest first, that belong to `owner` or to no owner that is known. */
  ownedByOrNobody(owner: string): Promise<{ id: string; owner: string }[]> {
    const others = this.db.selectFrom("owners").select("id").where("id", "!=", owner);
    const runs = this.db.selectFrom("interactions").select(["id", "owner"]).where("status", "=", "in_progress");
    return runs.where("owner", "not in", others).orderBy("created_at").execute();
  }

  async countUnclaimed(): Promise<number> {
    const count = this.db.selectFrom("interactions").select((rows) => rows.fn.countAll<number>().as("count"));
    return (await count.where((row) => row.and({ status: "in_progress", owner: NOBODY })).executeTakeFirstOrThrow())
      .count;
  }

  /** Changes the owner, unless the run has ended or another process claimed it first. */
  async claim({ id, owner }: { id: string; owner: string }, newOwner: string): Promise<InteractionRecord | undefined> {
    const row = await this.db
      .updateTable("interactions")
      .set({ owner: newOwner })
      .where((row) => row.and({ id, owner, status: "in_progress" }))
      .returningAll()
      .executeTakeFirst();
    return row && this.recordOf(row);
  }

  /** Hides the interaction, and erases it and its hidden ancestors as soon as no child needs their history. */
  async delete(id: string): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await db.updateTable("interactions").set({ hidden: 1, request: "", title: "" }).where("id", "=", id).execute();
      await Inbox.clear(db, id);
      for (let next: string | null = id; next; ) {
        const erased: { id: string; parent_id: string | null } | undefined = await db
          .deleteFrom("interactions")
          .where("id", "=", next)
          .where("hidden", "=", 1)
          .where((row) => row.not(row.exists(db.selectFrom("interactions").select("id").where("parent_id", "=", next))))
          .returning(["id", "parent_id"])
          .executeTakeFirst();
        if (erased) await db.deleteFrom("events").where("interaction_id", "=", erased.id).execute();
        next = erased?.parent_id ?? null;
      }
    });
  }

  private async writeAnswer(
    db: Database,
    id: string,
    change: (earlier?: Answer) => Answer | undefined,
  ): Promise<Answer | undefined> {
    const row = await lock(db, id);
    if (!row) return undefined;
    const request = this.sealer.open<StoredRequest>(row.request);
    const answer = change(request.answer);
    await db
      .updateTable("interactions")
      .set({ request: this.sealer.seal({ ...request, answer }) })
      .where("id", "=", id)
      .execute();
    return answer;
  }

  private visible(project: string): Rows {
    return this.db.selectFrom("interactions").selectAll().where("project", "=", project).where("hidden", "=", 0);
  }

  private async first(query: Rows): Promise<InteractionRecord | undefined> {
    const row = await query.limit(1).executeTakeFirst();
    return row && this.recordOf(row);
  }

  private rowOf({
    createdAt,
    updatedAt,
    parentId,
    parentSeq,
    environmentId,
    request,
    ...same
  }: InteractionRecord): Row {
    const parent = { parent_id: parentId, parent_seq: parentSeq ?? null };
    const times = { created_at: createdAt, updated_at: updatedAt };
    const derived = { agent: request.agent, hidden: Number(request.store === false), tokens: 0 };
    const sealed = this.sealer.seal(request);
    return { ...same, ...times, ...derived, ...parent, environment_id: environmentId, request: sealed };
  }

  private recordOf(row: Row): InteractionRecord {
    const { created_at, updated_at, parent_id, parent_seq, environment_id, agent: _, hidden: __, ...same } = row;
    const times = { createdAt: created_at, updatedAt: updated_at };
    const request = this.sealer.open<StoredRequest>(same.request);
    return {
      ...same,
      ...times,
      parentId: parent_id,
      parentSeq: parent_seq ?? undefined,
      environmentId: environment_id,
      request,
    };
  }
}

/** Holds a visible interaction's row until the transaction ends. An update does that in both databases. */
function lock(db: Database, id: string): Promise<{ request: string } | undefined> {
  const update = db.updateTable("interactions").set({ hidden: 0 });
  return update
    .where((row) => row.and({ id, hidden: 0 }))
    .returning("request")
    .executeTakeFirst();
}
