import { join } from "node:path";
import { sql } from "kysely";
import Libsql from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { fileTree } from "../../test/support/file-tree.ts";
import { openSqlite } from "./sqlite.ts";

async function open() {
  const path = join(fileTree(), "berth.db");
  const db = await openSqlite(path);
  onTestFinished(() => db.destroy());
  await sql`create table notes (note text)`.execute(db);
  const other = new Libsql(path);
  onTestFinished(() => void other.close());
  return { db, other, seenByOther: () => other.prepare("select note from notes").pluck().all() };
}

test.each([
  ["a write", (db) => sql`delete from notes`.execute(db)],
  ["a write that returns rows", (db) => sql`delete from notes returning note`.execute(db)],
  ["a transaction", (db) => db.transaction().execute(async () => {})],
])("after %s found the database busy, later writes are stored and reads are fresh", async (_, write) => {
  const { db, other, seenByOther } = await open();
  await sql`pragma busy_timeout = 1`.execute(db);
  other.exec("begin immediate");
  await expect(write(db)).rejects.toMatchObject({ code: "SQLITE_BUSY" });
  other.exec("commit");

  await sql`insert into notes values ('ours')`.execute(db);
  expect(seenByOther()).toEqual(["ours"]);
  other.exec("insert into notes values ('theirs')");
  expect((await sql`select note from notes`.execute(db)).rows).toHaveLength(2);
});

test("a full disk is named as the cause, and the same statement works once there is room", async () => {
  const { db, seenByOther } = await open();
  const note = "x".repeat(1_000_000);
  const write = () => db.transaction().execute((within) => sql`insert into notes values (${note})`.execute(within));
  await sql`pragma max_page_count = 1`.execute(db);
  await expect(write()).rejects.toThrow("data folder is full");
  await sql`pragma max_page_count = 100000`.execute(db);
  await write();
  expect(seenByOther()).toHaveLength(1);
});
