import { retryIfDisconnected } from "./lost-connection.ts";
import { replaceHolds } from "./object-store.ts";
import type { Database, Tables } from "./tables.ts";

export type DiskRow = Tables["disks"];

/**
 * A further write, which is stored together with a disk's new state or not at all. It may be run twice, and
 * resolves with any objects that it has let go.
 */
export type Alongside = (db: Database) => Promise<string[] | undefined>;

export interface DiskContent {
  state: string;
  /** The objects that the state names. */
  holds: string[];
}

/**
 * The state of each disk, and its lock. The two share a row, so that one statement can check the owner and write. A row
 * also outlives a restart of Postgres, and can be taken from a frozen replica, unlike an advisory lock.
 */
export class DiskStore {
  constructor(private readonly db: Database) {}

  /** Resolves with false if the name is taken. */
  insert(name: string, { state, holds }: DiskContent): Promise<boolean> {
    return this.db.transaction().execute(async (db) => {
      const insert = db.insertInto("disks").values({ name, state, used_at: Date.now() });
      const { numInsertedOrUpdatedRows } = await insert
        .onConflict((taken) => taken.doNothing())
        .executeTakeFirstOrThrow();
      if (numInsertedOrUpdatedRows) await replaceHolds(db, holderOf(name), holds);
      return Boolean(numInsertedOrUpdatedRows);
    });
  }

  find(name: string): Promise<DiskRow | undefined> {
    return this.db.selectFrom("disks").selectAll().where("name", "=", name).executeTakeFirst();
  }

  all(): Promise<DiskRow[]> {
    return this.db.selectFrom("disks").selectAll().execute();
  }

  /** Resolves with the disk's state, unless another process holds the lock or is next. */
  async lock(name: string, owner: string): Promise<string | undefined> {
    const update = this.db
      .updateTable("disks")
      .set({ owner, waiter: null, used_at: Date.now() })
      .where("name", "=", name)
      .where((row) => row.or([row("owner", "is", null), row("owner", "=", owner)]))
      .where((row) => row.or([row("waiter", "is", null), row("waiter", "=", owner)]))
      .returning("state");
    return (await retryIfDisconnected(() => update.executeTakeFirst()))?.state;
  }

  /** Changes the owner or the waiter, if it is still `from`. */
  async replace(name: string, role: "owner" | "waiter", from: string | null, to: string | null): Promise<void> {
    const update = this.db.updateTable("disks").set(role, to).where("name", "=", name);
    await retryIfDisconnected(() => update.where(role, from === null ? "is" : "=", from).execute());
  }

  /** The disks that this owner still has, and that no other process waits for. */
  async undisputed(owner: string): Promise<Set<string>> {
    const query = this.db.selectFrom("disks").select("name").where("owner", "=", owner).where("waiter", "is", null);
    return new Set((await query.execute()).map(({ name }) => name));
  }

  /**
   * Replaces the state, or with no content deletes the disk. Resolves with the objects that it no longer holds, or with
   * nothing if the lock has gone to another process.
   */
  write(name: string, owner: string, content?: DiskContent, alongside?: Alongside): Promise<string[] | undefined> {
    const write = async (db: Database): Promise<string[] | undefined> => {
      const update = db.updateTable("disks").set(content ? { state: content.state } : { owner });
      const { numUpdatedRows } = await update.where((row) => row.and({ name, owner })).executeTakeFirstOrThrow();
      if (!numUpdatedRows) return undefined;
      if (!content) await db.deleteFrom("disks").where("name", "=", name).execute();
      return [...((await alongside?.(db)) ?? []), ...(await replaceHolds(db, holderOf(name), content?.holds ?? []))];
    };
    return retryIfDisconnected(() => this.db.transaction().execute(write));
  }
}

function holderOf(name: string): string {
  return `disk:${name}`;
}
