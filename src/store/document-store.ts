import type { Page, PageQuery } from "../protocol/paging.ts";
import { readPage } from "./page.ts";
import type { Sealer } from "./sealer.ts";
import type { Database, DocumentTable } from "./tables.ts";

/** A project's resources of one kind, each a sealed document under an id. */
export class DocumentStore<Document> {
  constructor(
    private readonly db: Database,
    private readonly sealer: Sealer,
    private readonly table: DocumentTable,
  ) {}

  /** False when the id is taken. */
  async insert(project: string, id: string, document: Document): Promise<boolean> {
    const result = await this.db
      .insertInto(this.table)
      .values({ project, id, created_at: Date.now(), document: this.sealer.seal(document) })
      .onConflict((conflict) => conflict.doNothing())
      .executeTakeFirst();
    return Boolean(result.numInsertedOrUpdatedRows);
  }

  async find(project: string, id: string): Promise<Document | undefined> {
    const sealed = await this.sealed(project, id);
    return sealed === undefined ? undefined : this.sealer.open(sealed);
  }

  /** The document as it stands afterwards. `change` is called again if another writer came first. */
  async update(project: string, id: string, change: (current: Document) => Document): Promise<Document | undefined> {
    for (;;) {
      const sealed = await this.sealed(project, id);
      if (sealed === undefined) return undefined;
      const next = change(this.sealer.open(sealed));
      const result = await this.db
        .updateTable(this.table)
        .set({ document: this.sealer.seal(next) })
        .where((row) => row.and({ project, id, document: sealed }))
        .executeTakeFirst();
      if (result.numUpdatedRows) return next;
    }
  }

  async list(project: string, query: PageQuery): Promise<Page<Document>> {
    const page = await readPage(this.db.selectFrom(this.table).selectAll().where("project", "=", project), query);
    return { ...page, items: page.items.map((row) => this.sealer.open(row.document)) };
  }

  /** What was deleted, if anything. */
  async delete(project: string, id: string): Promise<Document | undefined> {
    const row = await this.db
      .deleteFrom(this.table)
      .where((row) => row.and({ project, id }))
      .returning("document")
      .executeTakeFirst();
    return row && this.sealer.open(row.document);
  }

  private async sealed(project: string, id: string): Promise<string | undefined> {
    const query = this.db.selectFrom(this.table).select("document");
    return (await query.where((row) => row.and({ project, id })).executeTakeFirst())?.document;
  }
}
