import { execFile } from "node:child_process";
import { open } from "node:fs/promises";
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
import { groupCommit } from "../durability/group-commit.ts";
import { explainFullDisk } from "../durability/reserve.ts";
import type { Flushable } from "./flush.ts";
import { migrate } from "./migrations.ts";
import type { Database, Tables } from "./tables.ts";

const MAX_STATEMENTS = 256;
const RESERVED_LOG_MB = 16;

/** A deferred transaction that reads first fails at once if another process has written since. This one waits. */
class ImmediateDriver extends SqliteDriver {
  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await connection.executeQuery(CompiledQuery.raw("begin immediate"));
  }
}

/** Reuses statements, since preparing one takes about as long as running it. */
class SqliteFile implements SqliteDatabase, Flushable {
  private readonly statements = new Map<string, SqliteStatement>();
  private connection: SqliteDatabase | undefined;
  private isClosed = false;
  private writes = 0;
  private flushedWrites = 0;

  constructor(private readonly path: string) {}

  /** A full disk ends a transaction. Unless Kysely knows, its rollback fails and hides the cause. */
  get inTransaction(): boolean {
    return this.connection?.inTransaction ?? false;
  }

  /** SQLite could flush each commit itself, but would block the process for as long as the disk takes. */
  async flush(): Promise<void> {
    if (this.flushedWrites < this.writes) await this.flushLog();
  }

  prepare(sql: string): SqliteStatement {
    if (!sql.startsWith("select")) this.writes++;
    if (this.statements.size >= MAX_STATEMENTS) this.statements.clear();
    const statement = this.statements.get(sql) ?? this.prepareUncached(sql);
    this.statements.set(sql, statement);
    return statement;
  }

  close(): void {
    this.isClosed = true;
    this.disconnect();
  }

  /** A commit is safe once the write-ahead log is. Unlike the database, that file has no lock that a close would drop. */
  private readonly flushLog = groupCommit(async () => {
    const { writes } = this;
    const log = await open(`${this.path}-wal`);
    await log.datasync().finally(() => log.close());
    this.flushedWrites = writes;
  });

  private prepareUncached(sql: string): SqliteStatement {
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
      return explainFullDisk(error);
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
  const file = new SqliteFile(path);
  const config = { database: file };
  const dialect = new (class extends SqliteDialect {
    override createDriver(): Driver {
      return new ImmediateDriver(config);
    }
  })(config);
  const db = Object.assign(new Kysely<Tables>({ dialect }), { flush: () => file.flush() });
  await migrate(db);
  return db;
}

/**
 * Gives the write-ahead log its room in advance, so that commits go on in the moment between an agent filling the disk
 * and being stopped. Node has no call for fallocate(2), and not every system can do it.
 */
export function reserveLogSpace(path: string): void {
  execFile("fallocate", ["--keep-size", `--length=${RESERVED_LOG_MB}M`, `${path}-wal`], () => {});
}
