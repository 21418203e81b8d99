import { EventEmitter } from "node:events";
import type { Emit, LoggedEvent, RunEvent } from "../protocol/events.ts";
import type { Database, Tables } from "./tables.ts";

/** Small, because one event can hold an image and a reader keeps a whole page. */
const PAGE_SIZE = 64;
/** How often a reader looks for events that another process wrote. */
const POLL_MS = 200;

interface RunKey {
  project: string;
  id: string;
}

export function eventRow(run: RunKey, seq: number, { type, ...payload }: RunEvent): Tables["events"] {
  return { project: run.project, interaction_id: run.id, seq, at: Date.now(), type, payload: JSON.stringify(payload) };
}

function eventOf(row: Tables["events"]): LoggedEvent {
  return { seq: row.seq, at: row.at, type: row.type, ...JSON.parse(row.payload) };
}

/** Readers get events only from the table, so they see nothing unstored, and a slow one holds up no run. */
export class EventLog {
  private readonly appended = new EventEmitter().setMaxListeners(0);

  constructor(private readonly db: Database) {}

  /** Appends in the order of the calls, whether or not they are awaited. `finished` also sets the run's status. */
  writer(run: RunKey, lastSeq: number): Emit {
    let seq = lastSeq;
    let previous: Promise<unknown> = Promise.resolve();
    return (event) => {
      const write = previous.then(async () => {
        await this.append(eventRow(run, seq + 1, event), event);
        seq += 1;
        this.appended.emit(run.id);
      });
      previous = write.catch(() => {});
      return write;
    };
  }

  /** The events stored so far. */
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
      yield* rows.map(eventOf);
      seq += rows.length;
      more = rows.length === PAGE_SIZE;
    }
  }

  /** Every event, stored or still to come, through `finished` or until the signal. */
  async *follow(id: string, signal?: AbortSignal): AsyncGenerator<LoggedEvent> {
    let behind = false;
    let wake = (): void => {};
    const onChange = (): void => {
      behind = true;
      wake();
    };
    const poll = setInterval(onChange, POLL_MS);
    this.appended.on(id, onChange);
    try {
      for (let seq = 0; !signal?.aborted; ) {
        behind = false;
        for await (const event of this.read(id, seq)) {
          yield event;
          if (event.type === "finished") return;
          seq = event.seq;
        }
        if (!behind) await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      clearInterval(poll);
      this.appended.off(id, onChange);
    }
  }

  /** The events that make up a conversation, from its first interaction through this one. */
  async conversation(id: string): Promise<LoggedEvent[]> {
    const turns: LoggedEvent[][] = [];
    for (let turn: string | null = id; turn; turn = await this.parentOf(turn)) {
      const rows = await this.db
        .selectFrom("events")
        .selectAll()
        .where("interaction_id", "=", turn)
        .where("type", "in", ["input", "reply", "tool_started", "tool_result"])
        .orderBy("seq")
        .execute();
      turns.push(rows.map(eventOf));
    }
    return turns.reverse().flat();
  }

  private async parentOf(id: string): Promise<string | null> {
    const query = this.db.selectFrom("interactions").select("parent_id").where("id", "=", id);
    return (await query.executeTakeFirstOrThrow()).parent_id;
  }

  private async append(row: Tables["events"], event: RunEvent): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await db
        .updateTable("interactions")
        .set({ updated_at: row.at, status: event.type === "finished" ? event.status : undefined })
        .where("id", "=", row.interaction_id)
        .execute();
      await db.insertInto("events").values(row).execute();
    });
  }
}
