import {
  CompiledQuery,
  type DatabaseConnection,
  type Driver,
  Kysely,
  type SqliteDatabase,
  SqliteDialect,
  SqliteDriver,
  type SqliteStatement,
} from "kysely";
import Libsql from "libsql";
import { migrate } from "./migrations.ts";
import type { Database, Tables } from "./tables.ts";

const MAX_STATEMENTS = 256;

/** A deferred transaction that reads first fails at once if another process has written since. This one waits. */
class ImmediateDriver extends SqliteDriver {
  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await connection.executeQuery(CompiledQuery.raw("begin immediate"));
  }
}

export async function openSqlite(path: string): Promise<Database> {
  const file = new Libsql(path);
  file.exec(
    "pragma busy_timeout = 30000; pragma journal_mode = wal; pragma synchronous = normal; pragma secure_delete = on",
  );
  const config = { database: reusingStatements(file as unknown as SqliteDatabase) };
  const dialect = new (class extends SqliteDialect {
    override createDriver(): Driver {
      return new ImmediateDriver(config);
    }
  })(config);
  const db = new Kysely<Tables>({ dialect });
  await migrate(db);
  return db;
}

/** Preparing a statement takes about as long as running it. */
function reusingStatements(file: SqliteDatabase): SqliteDatabase {
  const statements = new Map<string, SqliteStatement>();
  return {
    close() {
      // libsql keeps the file open until its statements are collected.
      statements.clear();
      file.close();
    },
    prepare(sql) {
      if (statements.size >= MAX_STATEMENTS) statements.clear();
      const statement = statements.get(sql) ?? file.prepare(sql);
      statements.set(sql, statement);
      return statement;
    },
  };
}
