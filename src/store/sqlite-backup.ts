import { sql } from "kysely";
import Libsql from "libsql";
import { unlessThrown } from "../protocol/errors.ts";
import type { OwnerRecord } from "./owner-store.ts";
import type { Sealer } from "./sealer.ts";
import { openSqlite } from "./sqlite.ts";
import { openStore } from "./store.ts";

/** Copies the database as it is at one instant. It holds up no writer, and migrates nothing under a running server. */
export function copySqlite(path: string, target: string): void {
  withFile(path, (file) => {
    file.exec("pragma busy_timeout = 30000");
    file.prepare("vacuum into ?").run([target]);
  });
}

/** A blob that nothing holds may still be being written. */
export function contentsOf(path: string): { disks: { name: string }[]; blobIds: string[] } {
  return withFile(path, (file) => {
    const column = (query: string): string[] => (file.prepare(query).raw().all() as [string][]).flat();
    const disks = column("select name from disks").map((name) => ({ name }));
    return {
      disks,
      blobIds: column("select id from objects where place = 'blob' and id in (select object from object_links)"),
    };
  });
}

/** Lists the processes that have announced themselves. A database that is damaged has none. */
export function ownersIn(path: string): OwnerRecord[] {
  return withFile(
    path,
    (file) => unlessThrown(() => file.prepare("select * from owners").all() as OwnerRecord[]) ?? [],
  );
}

export function isSealedBy(path: string, sealer: Sealer): boolean {
  const rows = withFile(path, (file) => file.prepare("select sealed from key_check").all() as { sealed: string }[]);
  return rows.every(({ sealed }) => unlessThrown(() => sealer.open(sealed)));
}

/**
 * Readies a copy for use in another place, and returns how many runs it had under way. Those are cancelled: the
 * original went on with them, so to resume them would repeat what their tools did.
 */
export async function adoptSqlite(path: string, sealer: Sealer): Promise<number> {
  withFile(path, (file) => file.exec("delete from owners"));
  const db = await openSqlite(path);
  try {
    const { inbox } = await openStore(db, sealer);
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

function withFile<T>(path: string, use: (file: Libsql.Database) => T): T {
  const file = new Libsql(path);
  try {
    return use(file);
  } finally {
    file.close();
  }
}
