import { MB } from "../../sandbox/driver.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";
import { EMPTY } from "../../snapshots/tree.ts";
import { type CheckpointRow, CheckpointStore, DELETED_PREFIX } from "../../store/checkpoint-store.ts";
import type { Alongside } from "../../store/disk-store.ts";

/** Besides content, a checkpoint keeps about this much of a snapshot's pages, and this much more for each path. */
const OVERHEAD_BYTES = { checkpoint: 8192, path: 256 };

type Key = Pick<CheckpointRow, "project" | "environment_id" | "source_id" | "step">;

/** Makes the rows of checkpoints, which are stored together with the disk's new head. It needs the disk's lease. */
export class CheckpointWriter {
  private readonly limitBytes: number;

  constructor(
    private readonly store: CheckpointStore,
    private readonly snapshots: Snapshots,
    { checkpointMb, sandboxDiskMb }: Settings,
  ) {
    this.limitBytes = (checkpointMb ?? sandboxDiskMb) * MB;
  }

  /** Gives nothing if there is nothing new to say. Another call for the same step adds to its changes. */
  async afterStep(key: Key, head: string): Promise<Alongside | undefined> {
    const last = await this.store.latest(key.environment_id);
    if (key.step === 0) {
      if ((await this.store.of(key.project, key.source_id)).length > 0) return undefined;
      return this.write(key, last, { before: head, after: head });
    }
    if (!last || last.after === head) return undefined;
    if (last.source_id !== key.source_id || last.step !== key.step)
      return this.write(key, last, { before: last.after, after: head });
    return this.write(key, { ...last, after: last.before, bytes: 0 }, { before: last.before, after: head });
  }

  async trace(key: Key): Promise<Alongside> {
    const last = await this.store.latest(key.environment_id);
    const position = last ? last.position + last.bytes : 0;
    const row = {
      ...key,
      source_id: DELETED_PREFIX + key.source_id,
      before: EMPTY,
      after: EMPTY,
      bytes: 1,
      position,
      dropped: 1,
    };
    return (db) => CheckpointStore.put(db, row, this.limitBytes);
  }

  async ofUndo(key: Key, before: string, after: string): Promise<Alongside> {
    return this.write(key, await this.store.latest(key.environment_id), { before, after });
  }

  private async write(
    key: Key,
    last: CheckpointRow | undefined,
    { before, after }: { before: string; after: string },
  ): Promise<Alongside> {
    // Uploads and shells change files between checkpoints too. The last one's run may be deleted meanwhile.
    const between = last && !last.dropped ? await this.replacedBytes(last.after, before).catch(() => 0) : 0;
    const bytes = OVERHEAD_BYTES.checkpoint + between + (await this.replacedBytes(before, after));
    const row = { ...key, before, after, bytes, position: last ? last.position + last.bytes : 0, dropped: 0 };
    return (db) => CheckpointStore.put(db, row, this.limitBytes);
  }

  /** The room that keeping `from` takes, given that `to` is kept. */
  private async replacedBytes(from: string, to: string): Promise<number> {
    const [replaced, kept] = [new Map<string, number>(), new Set<string>()];
    let bytes = 0;
    for await (const [, old, now] of this.snapshots.compare(from, to)) {
      bytes += OVERHEAD_BYTES.path;
      for (const [hash, length] of old.chunks ?? []) if (hash) replaced.set(hash, length);
      for (const [hash] of now.chunks ?? []) kept.add(hash);
    }
    for (const [hash, length] of replaced) if (!kept.has(hash)) bytes += length;
    return bytes;
  }
}
