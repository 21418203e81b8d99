import { BerthError } from "../../protocol/errors.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Jobs } from "../../store/jobs.ts";
import { Sealer } from "../../store/sealer.ts";
import { openSqlite } from "../../store/sqlite.ts";
import { openStore, type Store } from "../../store/store.ts";
import { TableJobs } from "../../store/table-jobs.ts";
import type { Database } from "../../store/tables.ts";
import type { DataFolder } from "../data/data-folder.ts";
import type { Log } from "../log.ts";

/** SQLite in the data folder, or Postgres with pg-boss. */
export async function configuredStore(
  { databaseUrl, encryptionKey }: Settings,
  data: DataFolder,
  log: Log,
): Promise<{ db: Database; store: Store; jobs: Jobs }> {
  if (databaseUrl && !encryptionKey) {
    const fix = "Give each the same BERTH_ENCRYPTION_KEY, such as from: openssl rand -base64 32";
    throw new BerthError("failed_precondition", `Processes that share BERTH_DATABASE_URL must share a key. ${fix}`);
  }
  const sealer = new Sealer(encryptionKey ?? (await data.encryptionKey()));
  const onError = (err: unknown): void => log.error({ err }, "a job failed");
  const db = databaseUrl
    ? await (await import("../../store/postgres.ts")).openPostgres(databaseUrl)
    : await openSqlite(data.database);
  try {
    const jobs = databaseUrl
      ? new (await import("../../store/boss-jobs.ts")).BossJobs(databaseUrl, onError)
      : new TableJobs(db, onError);
    return { db, store: await openStore(db, sealer), jobs };
  } catch (error) {
    await db.destroy();
    throw error;
  }
}
