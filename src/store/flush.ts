import type { Database } from "./tables.ts";

/** SQLite's commits reach the disk later. Postgres flushes each commit by itself. */
export interface Flushable {
  flush(): Promise<void>;
}

/** Resolves once all that this process has committed would survive a power cut. */
export async function flush(db: Database & Partial<Flushable>): Promise<void> {
  await db.flush?.();
}
