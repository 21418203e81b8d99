import type { Database } from "./tables.ts";

/** Stores by digest the files that a client supplied, and what was parsed from them. */
export class BundleStore {
  constructor(private readonly db: Database) {}

  async insert(project: string, digest: string, documents: { files: unknown; parsed: unknown }): Promise<void> {
    await this.db
      .insertInto("bundles")
      .values({ project, digest, files: JSON.stringify(documents.files), parsed: JSON.stringify(documents.parsed) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  async read<Document>(project: string, digest: string, column: "files" | "parsed"): Promise<Document> {
    const row = await this.db
      .selectFrom("bundles")
      .select(column)
      .where("project", "=", project)
      .where("digest", "=", digest)
      .executeTakeFirstOrThrow();
    return JSON.parse(row[column]);
  }
}
