import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import Libsql from "libsql";

/** Runs a statement on a data folder's database, beside whoever has it open. */
export function query(dataDir: string, sql: string, ...values: unknown[]) {
  const db = new Libsql(join(dataDir, "private/berth.db"));
  try {
    db.exec("pragma busy_timeout = 30000");
    const statement = db.prepare(sql);
    return statement.reader ? statement.all(values) : statement.run(values);
  } finally {
    db.close();
  }
}

/** All that a data folder holds for disks. Deleting goes on in the background, so poll this. */
export function storedIn(dataDir: string) {
  const names = (folder: string, options = {}) =>
    existsSync(join(dataDir, folder)) ? readdirSync(join(dataDir, folder), options) : [];
  return {
    disks: query(dataDir, "select name from disks order by name").map(({ name }) => name),
    layers: names("sandboxes/layers"),
    objects: query(dataDir, "select count(*) as count from objects")[0].count,
    blobs: names("snapshots/objects", { recursive: true }).filter((name) => name.includes("/")).length,
  };
}

export const NOTHING = { disks: [], layers: [], objects: 0, blobs: 0 };

export function stateOf(dataDir: string, disk: string) {
  return JSON.parse(query(dataDir, "select state from disks where name = ?", disk)[0].state);
}
