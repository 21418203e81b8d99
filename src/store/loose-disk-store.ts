import type { Database } from "./tables.ts";

export interface LooseDisk<Note = unknown> {
  project: string;
  id: string;
  note: Note;
}

/** Tracks disks that may have no owner: those being created or removed, and those of unfinished uploads. */
export class LooseDiskStore {
  constructor(private readonly db: Database) {}

  async put({ project, id, note }: LooseDisk, dueAt: number): Promise<void> {
    const values = { due_at: dueAt, note: JSON.stringify(note) };
    await this.db
      .insertInto("loose_disks")
      .values({ project, id, ...values })
      .onConflict((conflict) => conflict.column("id").doUpdateSet(values))
      .execute();
  }

  /** Returns undefined once the disk is due for removal. */
  async find<Note>(id: string): Promise<LooseDisk<Note> | undefined> {
    const query = this.db.selectFrom("loose_disks").selectAll().where("id", "=", id);
    const row = await query.where("due_at", ">", Date.now()).executeTakeFirst();
    return row && { project: row.project, id, note: JSON.parse(row.note) };
  }

  due(): Promise<{ project: string; id: string }[]> {
    return this.db.selectFrom("loose_disks").select(["project", "id"]).where("due_at", "<=", Date.now()).execute();
  }

  async delete(id: string): Promise<void> {
    await this.db.deleteFrom("loose_disks").where("id", "=", id).execute();
  }
}
