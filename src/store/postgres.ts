import { setTimeout as sleep } from "node:timers/promises";
import {
  CompiledQuery,
  type DatabaseConnection,
  type Driver,
  Kysely,
  PostgresDialect,
  type QueryResult,
  sql,
} from "kysely";
import pg from "pg";
import { BerthError, messageOf } from "../protocol/errors.ts";
import { VERSION } from "../settings/version.ts";
import { isConnectionLost } from "./lost-connection.ts";
import { migrate } from "./migrations.ts";
import type { Database, Tables } from "./tables.ts";

/** Retries last long enough for a restart or a failover. */
const RETRY_TIMEOUT_MS = 30_000;
const RETRY_MS = 250;
/** A process that freezes inside a transaction must not keep its locks. */
const IDLE_TRANSACTION_MS = 10_000;
/** A query to a host that has vanished ends only by these probes, and the system's own delay is two hours. */
export const KEEP_ALIVE = { keepAlive: true, keepAliveInitialDelayMillis: 10_000 };

export async function openPostgres(url: string): Promise<Database> {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    application_name: `berth ${VERSION}`,
    connectionTimeoutMillis: 10_000,
    idle_in_transaction_session_timeout: IDLE_TRANSACTION_MS,
    ...KEEP_ALIVE,
    types,
  });
  // Whoever uses a broken connection learns of it from its query.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  const dialect = new (class extends PostgresDialect {
    override createDriver(): Driver {
      return driverOf(pool);
    }
  })({ pool });
  const db = new Kysely<Tables>({ dialect });
  try {
    (await pool.connect()).release();
    await requireNoOldReplica(db);
    await migrate(db, sql`select pg_advisory_xact_lock(hashtext('berth migrations'))`);
    return db;
  } catch (cause) {
    await pool.end();
    if (cause instanceof BerthError) throw cause;
    const reason = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
    throw new BerthError("failed_precondition", `Cannot open the database: ${reason}. Check BERTH_DATABASE_URL.`, {
      cause,
    });
  }
}

/**
 * A replica of 0.1 cannot use the upgraded tables, but would still take runs and fail them. One that has had no run yet
 * shows only by its connections, whose name has no version.
 */
async function requireNoOldReplica(db: Database): Promise<void> {
  const { rows } = await sql<{ address: string }>`select distinct coalesce(host(client_addr), 'unknown') as address
    from pg_stat_activity where datname = current_database() and application_name = 'berth'
    and to_regclass('schema_version') is not null and to_regclass('objects') is null
    and application_name != current_setting('application_name')`.execute(db);
  if (rows.length === 0) return;
  const addresses = rows.map(({ address }) => address).join(", ");
  const message = `Berth 0.1 is using this database, from ${addresses}. Stop every replica of it, and try again. See "Upgrading" in docs/deployment.md.`;
  throw new BerthError("failed_precondition", message);
}

function driverOf(pool: pg.Pool): Driver {
  return {
    init: async () => {},
    acquireConnection: async () => new RetryingConnection(pool),
    beginTransaction: (connection: RetryingConnection) => connection.begin(),
    commitTransaction: (connection: RetryingConnection) => connection.end("commit"),
    // The server has rolled back already if the connection is gone, and the first error says more.
    rollbackTransaction: (connection: RetryingConnection) => connection.end("rollback").catch(() => {}),
    releaseConnection: async () => {},
    destroy: () => pool.end(),
  };
}

/** Retries whatever is safe to repeat: connecting, reading and beginning. An interrupted write is a 503. */
class RetryingConnection implements DatabaseConnection {
  private transaction: pg.PoolClient | undefined;

  constructor(private readonly pool: pg.Pool) {}

  async begin(): Promise<void> {
    this.transaction = (await this.onNewClient(CompiledQuery.raw("begin"), true)).client;
  }

  async end(how: "commit" | "rollback"): Promise<void> {
    const client = this.transaction;
    this.transaction = undefined;
    if (!client) return;
    await run(client, CompiledQuery.raw(how)).then(
      () => client.release(),
      (error) => {
        client.release(true);
        throw error;
      },
    );
  }

  async executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    if (this.transaction) return run(this.transaction, query);
    const { client, result } = await this.onNewClient<Row>(query, query.query.kind === "SelectQueryNode");
    client.release();
    return result;
  }

  streamQuery(): never {
    throw new Error("Berth pages through rows, and streams none.");
  }

  private async onNewClient<Row>(
    query: CompiledQuery,
    isRetryable: boolean,
  ): Promise<{ client: pg.PoolClient; result: QueryResult<Row> }> {
    for (const deadline = Date.now() + RETRY_TIMEOUT_MS; ; await sleep(RETRY_MS)) {
      let client: pg.PoolClient | undefined;
      try {
        client = await this.pool.connect().catch<pg.PoolClient>((error) => Promise.reject(unavailable(error)));
        return { client, result: await run<Row>(client, query) };
      } catch (error) {
        const isLost = isConnectionLost(error);
        client?.release(isLost);
        if (!isLost || (client && !isRetryable) || this.pool.ending || Date.now() > deadline) throw error;
      }
    }
  }
}

async function run<Row>(client: pg.PoolClient, { sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
  try {
    const { rows, rowCount } = await client.query(sql, [...parameters]);
    return { rows, numAffectedRows: BigInt(rowCount ?? 0) };
  } catch (error) {
    const code = error instanceof pg.DatabaseError ? error.code : undefined;
    // These codes mean a connection failure, a shutdown, or a transaction that was idle for too long.
    if (!code || /^(08|57P|25P03)/.test(code)) throw unavailable(error);
    if (code === "22021" || code === "22003") {
      throw new BerthError("invalid_request", "An id holds a NUL, or a number is too large. Correct it.", {
        cause: error,
      });
    }
    throw error;
  }
}

function unavailable(cause: unknown): BerthError {
  return new BerthError("service_unavailable", "The database cannot be reached. Try again.", { cause });
}
