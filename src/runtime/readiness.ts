import { setTimeout as sleep } from "node:timers/promises";
import { BerthError, messageOf } from "../protocol/errors.ts";
import type { BlobStore } from "../snapshots/blobs/blob-store.ts";
import type { Database } from "../store/tables.ts";

const PATIENCE_MS = 2000;

/** Anyone may ask, so all who ask at once share one query. */
export function readiness(db: Database, blobs: BlobStore, isDraining: () => boolean): () => Promise<void> {
  let asking: Promise<boolean> | undefined;
  const ask = async (): Promise<boolean> => {
    const rows = await db
      .selectFrom("schema_version")
      .select("version")
      .execute()
      .catch(() => []);
    asking = undefined;
    return rows.length > 0;
  };
  return async () => {
    if (isDraining()) throw new BerthError("service_unavailable", "Berth is shutting down.");
    try {
      blobs.requireSpace?.();
    } catch (error) {
      throw new BerthError("service_unavailable", messageOf(error));
    }
    asking ??= ask();
    if (await Promise.race([asking, sleep(PATIENCE_MS, false, { ref: false })])) return;
    throw new BerthError("service_unavailable", "The database does not answer.");
  };
}
