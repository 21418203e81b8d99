import { sql } from "kysely";
import Libsql from "libsql";
import type { OwnerRecord } from "./owner-store.ts";
import type { Sealer } from "./sealer.ts";
import { openSqlite } from "./sqlite.ts";
import { Store } from "./store.ts";

/** Copies the database as it is at one instant. It holds up no writer, and migrates nothing under a running server. */
export function copySqlite(path: string, target: string): void {
  const file = new Libsql(path);
  try {
    file.exec("pragma busy_timeout = 30000");
    file.prepare("vacuum into ?").run([target]);
  } finally {
    file.close();
  }
}

/** A blob that nothing holds may still be being written. */
export function contentsOf(path: string): { disks: { name: string }[]; blobIds: string[] } {
  const file = new Libsql(path);
  const column = (query: string): string[] => (file.prepare(query).raw().all() as [string][]).flat();
  try {
    const disks = column("select name from disks").map((name) => ({ name }));
    return {
      disks,
      blobIds: column("select id from objects where place = 'blob' and id in (select object from object_links)"),
    };
  } finally {
    file.close();
  }
}

/** Lists the processes that have announced themselves. A database that is damaged has none. */
export function ownersIn(path: string): OwnerRecord[] {
  const file = new Libsql(path);
  try {
    return file.prepare("select * from owners").all() as OwnerRecord[];
  } catch {
    return [];
  } finally {
    file.close();
  }
}

export function isSealedBy(path: string, sealer: Sealer): boolean {
  const file = new Libsql(path);
  const rows = file.prepare("select sealed from key_check").all() as { sealed: string }[];
  file.close();
  try {
    for (const { sealed } of rows) sealer.open(sealed);
    return true;
  } catch {
    return false;
  }
}

/**
 * Readies a copy for use in another place, and returns how many runs it had under way. Those are cancelled: the
 * original went on with them, so to resume them would repeat what their tools did.
 */
export async function adoptSqlite(path: string, sealer: Sealer): Promise<number> {
  const db = await openSqlite(path);
  try {
    const { inbox } = await Store.open(db, sealer);
    await db.deleteFrom("owners").execute();
    // Otherwise a server would at once expire every environment of a backup that is a week old.
    await db.updateTable("environments").set({ used_at: Date.now() }).where("expired_at", "is", null).execute();
    const runs = await db.selectFrom("interactions").select("id").where("status", "=", "in_progress").execute();
    const reason = "The run was under way when the backup was made.";
    for (const { id } of runs) await inbox.send(id, { type: "cancel", reason });
    await sql`pragma wal_checkpoint(truncate)`.execute(db);
    return runs.length;
  } finally {
    await db.destroy();
  }
}
