import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type RawBuilder, sql } from "kysely";
import { BerthError } from "../protocol/errors.ts";
import { retryIfDisconnected } from "./lost-connection.ts";
import type { Database } from "./tables.ts";

const SILENCE_MS = 20_000;
const LOOK_MS = 400;
const RETRY_MS = 150;

/** Only a cluster has these. SQLite's disks are locked with `flock`. */
const TABLES = [
  sql`create table if not exists disk_processes (id text primary key, seen_at timestamptz not null)`,
  sql`create table if not exists disks (
    name text primary key, manifest text, process text, holder text, waiter text, waited_at timestamptz)`,
  sql`create index if not exists disks_by_process on disks (process) where process is not null`,
];

/**
 * The locks and manifests of disks, for replicas that share a database. They are rows and not advisory locks, which a
 * frozen replica would keep and a restart of Postgres would drop. Every time is the database's.
 */
export class PostgresLocks {
  private readonly process = randomUUID();
  /** By the name of each hold. One that is still awaited has no callback. */
  private readonly holds = new Map<string, (() => void) | undefined>();
  private timer?: NodeJS.Timeout;
  private looking?: Promise<void>;
  private lastBeat = Number.NEGATIVE_INFINITY;

  private constructor(
    private readonly db: Database,
    private readonly silenceMs: number,
  ) {}

  static async open(db: Database, silenceMs = SILENCE_MS): Promise<PostgresLocks> {
    await db.transaction().execute(async (transaction) => {
      await sql`select pg_advisory_xact_lock(hashtext('berth disks'))`.execute(transaction);
      for (const statement of TABLES) await statement.execute(transaction);
    });
    return new PostgresLocks(db, silenceMs);
  }

  async acquire(disk: string, signal: AbortSignal, onWanted: () => void) {
    const holder = randomUUID();
    this.holds.set(holder, undefined);
    this.timer ??= setInterval(() => this.lookAround(), LOOK_MS).unref();
    try {
      signal.throwIfAborted();
      while (!(await this.take(disk, holder))) {
        await this.rows(sql`update disks set waiter = ${holder}, waited_at = now()
          where name = ${disk} and (waiter = ${holder} or not ${IS_AWAITED})`);
        await sleep(RETRY_MS);
        signal.throwIfAborted();
      }
    } catch (error) {
      this.holds.delete(holder);
      throw error;
    }
    this.holds.set(holder, onWanted);
    return {
      write: (manifest: string | undefined) => this.write(disk, holder, manifest),
      confirm: () => this.asHolder(sql`select name from disks where name = ${disk} and holder = ${holder}`),
      // If this fails, `look` finds the row and tries again.
      release: () => void this.release(disk, holder).catch(() => {}),
    };
  }

  async read(disk: string): Promise<string | undefined> {
    const [row] = await this.rows(sql<{ manifest: string | null }>`select manifest from disks where name = ${disk}`);
    return row?.manifest ?? undefined;
  }

  /** Frees all that this process still holds. */
  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.looking;
    await this.rows(sql`update disks set process = null, holder = null where process = ${this.process}`);
    await this.rows(sql`delete from disk_processes where id = ${this.process} or seen_at < now() - interval '1 day'`);
  }

  private async take(disk: string, holder: string): Promise<boolean> {
    await this.beat();
    const since = sql`now() - make_interval(secs => ${this.silenceMs / 1000})`;
    // Nobody could beat while the database was down. And whoever waited first goes first.
    const taken = await this.rows(sql`
      insert into disks (name, process, holder) values (${disk}, ${this.process}, ${holder})
      on conflict (name) do update set process = excluded.process, holder = excluded.holder, waiter = null
      where disks.holder = ${holder} or (disks.waiter = ${holder} or not ${IS_AWAITED}) and (disks.holder is null
        or pg_postmaster_start_time() < ${since}
        and not exists (select from disk_processes where id = disks.process and seen_at > ${since}))
      returning name`);
    return taken.length > 0;
  }

  private write(disk: string, holder: string, manifest: string | undefined): Promise<void> {
    return this.asHolder(sql`
      update disks set manifest = ${manifest ?? null} where name = ${disk} and holder = ${holder} returning name`);
  }

  /** For a statement that finds its row only while the lock is held. */
  private async asHolder(statement: RawBuilder<unknown>): Promise<void> {
    const found = await this.rows(statement);
    if (found.length === 0) throw new BerthError("aborted", "Another replica has taken this environment over.");
  }

  private async release(disk: string, holder: string): Promise<void> {
    this.holds.delete(holder);
    const row = sql`name = ${disk} and holder = ${holder}`;
    await this.rows(sql`with unused as (delete from disks where ${row} and manifest is null)
      update disks set process = null, holder = null where ${row} and manifest is not null`);
  }

  private async beat(): Promise<void> {
    const now = performance.now();
    if (now - this.lastBeat < this.silenceMs / 10) return;
    await this.rows(sql`insert into disk_processes values (${this.process}, now())
      on conflict (id) do update set seen_at = now()`);
    this.lastBeat = now;
  }

  private lookAround(): void {
    this.looking ??= this.look()
      .catch(() => {})
      .finally(() => {
        this.looking = undefined;
      });
  }

  /** Tells each holder whose lock is wanted or lost. */
  private async look(): Promise<void> {
    await this.beat();
    const held = [...this.holds].filter(([, onWanted]) => onWanted);
    const rows = await this.rows(sql<{ name: string; holder: string; awaited: boolean }>`
      select name, holder, ${IS_AWAITED} as awaited from disks where process = ${this.process}`);
    const undisturbed = new Set(rows.filter(({ awaited }) => !awaited).map(({ holder }) => holder));
    for (const [holder] of held) if (!undisturbed.has(holder)) this.holds.get(holder)?.();
    for (const { name, holder } of rows) if (!this.holds.has(holder)) await this.release(name, holder);
  }

  /** Every statement here can be repeated, so one that a restart cut off is. */
  private async rows<Row>(query: RawBuilder<Row>): Promise<Row[]> {
    return (await retryIfDisconnected(() => query.execute(this.db))).rows;
  }
}

const IS_AWAITED = sql`(disks.waiter is not null and disks.waited_at > now() - interval '1 second')`;
