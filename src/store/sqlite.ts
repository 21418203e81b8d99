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

/** Reuses statements, since preparing one takes about as long as running it. */
class SqliteFile implements SqliteDatabase {
  private readonly statements = new Map<string, SqliteStatement>();
  private connection: SqliteDatabase | undefined;
  private isClosed = false;

  constructor(private readonly path: string) {}

  /** A full disk ends a transaction. Unless Kysely knows, its rollback fails and hides the cause. */
  get inTransaction(): boolean {
    return this.connection?.inTransaction ?? false;
  }

  prepare(sql: string): SqliteStatement {
    if (this.statements.size >= MAX_STATEMENTS) this.statements.clear();
    const statement = this.statements.get(sql) ?? this.prepareAnew(sql);
    this.statements.set(sql, statement);
    return statement;
  }

  close(): void {
    this.isClosed = true;
    this.disconnect();
  }

  private prepareAnew(sql: string): SqliteStatement {
    const statement = this.connect().prepare(sql);
    return {
      reader: statement.reader,
      all: (parameters) => this.guard(() => statement.all(parameters)),
      run: (parameters) => this.guard(() => statement.run(parameters)),
      iterate: (parameters) => statement.iterate(parameters),
    };
  }

  /**
   * A statement that finds the database busy stays under way, and libsql cannot reset it. Later writes on that
   * connection would report success and never be committed. No transaction is open, since each begins with the lock.
   */
  private guard<T>(execute: () => T): T {
    try {
      return execute();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code?.startsWith("SQLITE_BUSY")) this.disconnect();
      throw error;
    }
  }

  private connect(): SqliteDatabase {
    if (this.isClosed) throw new Error("The database is closed.");
    if (this.connection) return this.connection;
    const connection = new Libsql(this.path);
    connection.exec(
      "pragma busy_timeout = 30000; pragma journal_mode = wal; pragma synchronous = normal; pragma secure_delete = on",
    );
    this.connection = connection as unknown as SqliteDatabase;
    return this.connection;
  }

  private disconnect(): void {
    // libsql keeps the file open until its statements are collected.
    this.statements.clear();
    this.connection?.close();
    this.connection = undefined;
  }
}

export async function openSqlite(path: string): Promise<Database> {
  const config = { database: new SqliteFile(path) };
  const dialect = new (class extends SqliteDialect {
    override createDriver(): Driver {
      return new ImmediateDriver(config);
    }
  })(config);
  const db = new Kysely<Tables>({ dialect });
  await migrate(db);
  return db;
}
