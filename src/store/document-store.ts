import type { Page, PageQuery } from "../protocol/paging.ts";
import { flush } from "./flush.ts";
import { readPage } from "./page.ts";
import type { Sealer } from "./sealer.ts";
import type { Database, DocumentTable } from "./tables.ts";

/** Stores resources of one kind as encrypted documents, by project and id. */
export class DocumentStore<Document> {
  constructor(
    private readonly db: Database,
    private readonly sealer: Sealer,
    private readonly table: DocumentTable,
  ) {}

  /** Returns false if the id is taken. */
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

  /** Returns the updated document. `change` is called again if another writer came first. */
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
      // This flushes because no response may follow, and a rotated refresh token exists nowhere else.
      if (result.numUpdatedRows) return flush(this.db).then(() => next);
    }
  }

  /** Lists the oldest first. */
  async list(project: string, query: PageQuery, matches?: (document: Document) => boolean): Promise<Page<Document>> {
    const rows = this.db.selectFrom(this.table).selectAll().where("project", "=", project);
    const items: Document[] = [];
    let token = query.page_token;
    do {
      const page = await readPage(rows, { page_size: query.page_size - items.length, page_token: token });
      items.push(...page.items.map((row) => this.sealer.open<Document>(row.document)).filter(matches ?? (() => true)));
      token = page.next_page_token;
    } while (token && items.length < query.page_size);
    return { items, next_page_token: token };
  }

  async *all(project: string): AsyncGenerator<Document> {
    let page: Page<Document> | undefined;
    do {
      page = await this.list(project, { page_size: 50, page_token: page?.next_page_token });
      yield* page.items;
    } while (page.next_page_token);
  }

  async count(project: string): Promise<number> {
    const query = this.db.selectFrom(this.table).select((rows) => rows.fn.countAll<number>().as("count"));
    return Number((await query.where("project", "=", project).executeTakeFirstOrThrow()).count);
  }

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
