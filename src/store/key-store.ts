import type { Selectable } from "kysely";
import type { Database, Tables } from "./tables.ts";

export type KeyRecord = Selectable<Tables["api_keys"]>;

/** Stores the hashes of API keys, and the projects that they belong to. */
export class KeyStore {
  constructor(private readonly db: Database) {}

  /** Creates the project too, if it is new. */
  async insert(key: KeyRecord): Promise<void> {
    await this.db
      .insertInto("projects")
      .values({ id: key.project, created_at: key.created_at })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    await this.db.insertInto("api_keys").values(key).execute();
  }

  findActive(hash: string): Promise<KeyRecord | undefined> {
    const keys = this.db.selectFrom("api_keys").selectAll();
    return keys.where("hash", "=", hash).where("revoked_at", "is", null).executeTakeFirst();
  }

  all(): Promise<KeyRecord[]> {
    return this.db.selectFrom("api_keys").selectAll().orderBy("created_at").execute();
  }

  /** Returns false if there is no such key. */
  async revoke(id: string): Promise<boolean> {
    const update = this.db.updateTable("api_keys").where("id", "=", id);
    const revoked = update.set((key) => ({ revoked_at: key.fn.coalesce("revoked_at", key.val(Date.now())) }));
    return Boolean((await revoked.executeTakeFirst()).numUpdatedRows);
  }

  async projects(): Promise<string[]> {
    return (await this.db.selectFrom("projects").select("id").orderBy("id").execute()).map(({ id }) => id);
  }
}
