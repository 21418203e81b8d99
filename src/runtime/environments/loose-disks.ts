import { randomBytes } from "node:crypto";
import type { Disks } from "../../disks/disks.ts";
import { unlessMissing } from "../../protocol/errors.ts";
import type { Store } from "../../store/store.ts";

export const DAY_MS = 24 * 3_600_000;
/** How long a disk that nothing owns is kept, such as that of an idle upload. */
export const LOOSE_DISK_MS = DAY_MS;
/** Starts the name of a saved agent's disk. */
export const BASE_PREFIX = "base-";

interface DiskName {
  project: string;
  id: string;
}

/** A snapshot that a disk once had. */
export interface PastState {
  disk: string;
  snapshot: string;
}

export function newId(): string {
  return randomBytes(16).toString("hex");
}

/** A disk is noted before it is made and before its owner goes, so that a crash in between leaks nothing for good. */
export class LooseDisks {
  constructor(
    private readonly store: Pick<Store, "looseDisks" | "environments" | "agents" | "checkpoints">,
    private readonly disks: Disks,
  ) {}

  /** The disk is swept after a day, unless an environment or a saved agent owns it by then. */
  async create(
    { project, id }: DiskName,
    from: string[] | PastState = [],
    note: unknown = null,
    { isFork = false } = {},
  ): Promise<void> {
    await this.store.looseDisks.put({ project, id, note }, Date.now() + LOOSE_DISK_MS);
    await (Array.isArray(from)
      ? this.disks.create(id, from, { isFork })
      : this.disks.createAt(id, from.snapshot, from.disk));
  }

  /** Removes the disk unless something still owns it after `disown`. Files that other disks share stay. */
  async discard({ project, id }: DiskName, disown?: () => Promise<unknown>): Promise<void> {
    await this.store.looseDisks.put({ project, id, note: null }, Date.now() + LOOSE_DISK_MS);
    await disown?.();
    if (!(await this.isOwned({ project, id }))) {
      await this.disks.remove(id).catch(unlessMissing);
      await this.disks.snapshots.objects.collect(await this.store.checkpoints.delete({ environment_id: id }));
    }
    await this.store.looseDisks.delete(id);
  }

  async sweep(): Promise<void> {
    for (const disk of await this.store.looseDisks.due()) await this.discard(disk);
  }

  private async isOwned({ project, id }: DiskName): Promise<boolean> {
    const { environments, agents } = this.store;
    if (!id.startsWith(BASE_PREFIX)) {
      const environment = await environments.find(project, id);
      return environment !== undefined && !environment.expiredAt;
    }
    let page_token: string | undefined;
    do {
      const page = await agents.newest.list(project, { page_size: 100, page_token });
      for (const { definition } of page.items) {
        const versions = await agents.history(project, definition.id);
        if (versions.some(({ blueprint }) => blueprint.disk === id)) return true;
      }
      page_token = page.next_page_token;
    } while (page_token);
    return false;
  }
}
