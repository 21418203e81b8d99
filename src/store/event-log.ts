import { EventEmitter } from "node:events";
import { Mutex } from "async-mutex";
import type { SelectQueryBuilder } from "kysely";
import { costOf } from "../protocol/conversation.ts";
import {
  type Emit,
  type EventType,
  eventTypesWith,
  type LoggedEvent,
  type RunEvent,
  usageOf,
} from "../protocol/events.ts";
import { flush } from "./flush.ts";
import { Inbox } from "./inbox.ts";
import { isConnectionLost } from "./lost-connection.ts";
import type { Database, Tables } from "./tables.ts";
import { dayOf, UsageStore } from "./usage-store.ts";
import { watchChanges } from "./watch-changes.ts";
import { WebhookOutbox } from "./webhook-outbox.ts";

/** Pages are small, because one event can hold an image and a reader keeps a whole page. */
const PAGE_SIZE = 64;
const MAX_ATTEMPTS = 3;
export const MAX_SEQ = 2 ** 31 - 1;

/** A run, or for a branch only its events up to one. */
interface RunPrefix {
  id: string;
  lastSeq?: number;
}

type Row = Tables["events"];

interface RunKey {
  project: string;
  id: string;
}

interface OwnedRun extends RunKey {
  owner: string;
  request: { agent: string; background?: boolean };
}

/** The run has ended or has another owner, so this process may not write to it. */
export class LostRun extends Error {}

export function eventRow(run: RunKey, seq: number, { type, ...payload }: RunEvent): Row {
  return { project: run.project, interaction_id: run.id, seq, at: Date.now(), type, payload: JSON.stringify(payload) };
}

function eventOf(row: Row): LoggedEvent {
  return { seq: row.seq, at: row.at, type: row.type, ...JSON.parse(row.payload) };
}

/** Readers get events only from the table, so they see nothing unstored, and a slow one holds up no run. */
export class EventLog {
  private readonly appended = new EventEmitter().setMaxListeners(0);
  private readonly finished = new EventEmitter().setMaxListeners(0);

  constructor(private readonly db: Database) {}

  /** Appends in the order of the calls, whether or not they are awaited. `finished` also sets the run's status. */
  async writer(run: OwnedRun): Promise<Emit> {
    let seq = await this.lastSeq(run.id);
    const queue = new Mutex();
    return (event) =>
      queue.runExclusive(async () => {
        await this.appendOnce(run, eventRow(run, seq + 1, event), event);
        seq += 1;
        // A call that a power cut erased from the log would be run again.
        if (event.type === "tool_started") await flush(this.db);
        this.appended.emit(run.id);
        if (event.type === "finished") this.finished.emit(run.id);
      });
  }

  /** Yields the events stored so far. */
  async *read(id: string, afterSeq = 0): AsyncGenerator<LoggedEvent> {
    for (let seq = afterSeq, more = true; more; ) {
      const rows = await this.db
        .selectFrom("events")
        .selectAll()
        .where("interaction_id", "=", id)
        .where("seq", ">", seq)
        .orderBy("seq")
        .limit(PAGE_SIZE)
        .execute();
      // Whoever hears that a run has ended may rely on it.
      if (rows.at(-1)?.type === "finished") await flush(this.db);
      yield* rows.map(eventOf);
      seq += rows.length;
      more = rows.length === PAGE_SIZE;
    }
  }

  /** Yields every event, stored or still to come, through `finished` or until the signal. */
  async *follow(id: string, signal?: AbortSignal, afterSeq = 0): AsyncGenerator<LoggedEvent> {
    let seq = afterSeq;
    for await (const _ of watchChanges(this.appended, id, signal)) {
      let isQuiet = true;
      for await (const event of this.read(id, seq)) {
        isQuiet = false;
        yield event;
        if (event.type === "finished") return;
        seq = event.seq;
      }
      // The run was deleted, or the reader asked for what comes after its end.
      if (isQuiet && !(await this.isUnderWay(id)) && (await this.lastSeq(id)) <= seq) return;
    }
  }

  /** Resolves when the run has ended, or at the signal. */
  async ended(id: string, signal?: AbortSignal): Promise<void> {
    for await (const _ of watchChanges(this.finished, id, signal)) if (!(await this.isUnderWay(id))) return;
  }

  /** Returns the events that make up a conversation through this interaction, from its last compaction. */
  async conversation(id: string): Promise<LoggedEvent[]> {
    const runs: LoggedEvent[][] = [];
    for (let run: RunPrefix | undefined = { id }; run; ) {
      const compaction = await this.lastSeq(run.id, ["compaction"], run.lastSeq);
      runs.push(await this.ofTypes(run.id, eventTypesWith("inHistory"), compaction, run.lastSeq));
      run = compaction ? undefined : await this.parentOf(run.id);
    }
    return runs.reverse().flat();
  }

  async ofTypes(id: string, types: EventType[], fromSeq = 0, toSeq = MAX_SEQ): Promise<LoggedEvent[]> {
    const events = this.select(id, types, toSeq).selectAll();
    return (await events.where("seq", ">=", fromSeq).orderBy("seq").execute()).map(eventOf);
  }

  /** Like `ofTypes`, but without the payloads, which can be large. */
  positions(id: string, types: EventType[]): Promise<{ seq: number; type: string }[]> {
    return this.select(id, types).select(["seq", "type"]).orderBy("seq").execute();
  }

  /** Returns 0 when there is none. */
  async lastSeq(id: string, types?: EventType[], toSeq = MAX_SEQ): Promise<number> {
    return (
      (await this.select(id, types, toSeq).select("seq").orderBy("seq", "desc").limit(1).executeTakeFirst())?.seq ?? 0
    );
  }

  private select(id: string, types?: EventType[], toSeq = MAX_SEQ): SelectQueryBuilder<Tables, "events", object> {
    const events = this.db.selectFrom("events").where("interaction_id", "=", id).where("seq", "<=", toSeq);
    return types ? events.where("type", "in", types) : events;
  }

  private async isUnderWay(id: string): Promise<boolean> {
    const run = await this.db.selectFrom("interactions").select("status").where("id", "=", id).executeTakeFirst();
    return run?.status === "in_progress";
  }

  private async parentOf(id: string): Promise<RunPrefix | undefined> {
    const query = this.db.selectFrom("interactions").select(["parent_id", "parent_seq"]).where("id", "=", id);
    const row = await query.executeTakeFirst();
    return row?.parent_id ? { id: row.parent_id, lastSeq: row.parent_seq ?? undefined } : undefined;
  }

  /** A write that lost its connection may or may not have been stored, so it looks before it tries again. */
  private async appendOnce(run: OwnedRun, row: Row, event: RunEvent): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.append(run, row, event);
      } catch (error) {
        if (!isConnectionLost(error) || attempt === MAX_ATTEMPTS) throw error;
      }
      const events = this.db.selectFrom("events").select("seq");
      if (await events.where((stored) => stored.and(row)).executeTakeFirst()) return;
    }
  }

  private async append({ project, id, owner, request }: OwnedRun, row: Row, event: RunEvent): Promise<void> {
    const tokens = costOf(usageOf(event));
    const status = event.type === "finished" ? event.status : undefined;
    await this.db.transaction().execute(async (db) => {
      const { numUpdatedRows } = await db
        .updateTable("interactions")
        .set((run) => ({ updated_at: row.at, status, tokens: run("tokens", "+", tokens) }))
        .where((run) => run.and({ id, owner, status: "in_progress" }))
        .executeTakeFirst();
      if (!numUpdatedRows) throw new LostRun();
      await db.insertInto("events").values(row).execute();
      if (event.type === "finished") await Inbox.clear(db, id);
      if (event.type === "finished" && request.background) await WebhookOutbox.addFinishedRun(db, id, event);
      if (tokens > 0) await UsageStore.add(db, { project, day: dayOf(row.at), agent: request.agent, tokens });
    });
  }
}
