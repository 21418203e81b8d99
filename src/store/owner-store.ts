import { placeOfThisProcess, startOf } from "../concurrency/processes.ts";
import type { Database, Tables } from "./tables.ts";

export type OwnerRecord = Tables["owners"];

const SILENCE_MS = 20_000;

/** Where the process can be seen, that decides: one that is suspended still holds its disks. Elsewhere its heartbeat does. */
export function isAlive(owner: OwnerRecord, here = placeOfThisProcess()): boolean {
  return owner.place === here ? startOf(owner.pid) === owner.started : Date.now() - owner.seen_at < SILENCE_MS;
}

/** Records the processes that own runs, and the last heartbeat of each. */
export class OwnerStore {
  constructor(private readonly db: Database) {}

  async heartbeat(owner: Omit<OwnerRecord, "seen_at">): Promise<void> {
    const seen_at = Date.now();
    await this.db
      .insertInto("owners")
      .values({ ...owner, seen_at })
      .onConflict((conflict) => conflict.column("id").doUpdateSet({ seen_at }))
      .execute();
  }

  all(): Promise<OwnerRecord[]> {
    return this.db.selectFrom("owners").selectAll().execute();
  }

  async delete(id: string): Promise<void> {
    await this.db.deleteFrom("owners").where("id", "=", id).execute();
  }
}
