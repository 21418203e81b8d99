import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { ChangeSummary, Checkpoint, DiffQuery } from "../../protocol/checkpoint.ts";
import { BerthError } from "../../protocol/errors.ts";
import { pathOfText } from "../../protocol/file-state.ts";
import type { Page, PageQuery } from "../../protocol/paging.ts";
import type { Change, Snapshots } from "../../snapshots/snapshots.ts";
import { UNDO_PREFIX } from "../../store/checkpoint-store.ts";
import type { Store } from "../../store/store.ts";
import type { Environments } from "../environments/environments.ts";
import { isAtOrBelow } from "../environments/files/aliased-paths.ts";
import { sandboxPath } from "../environments/files/file-entries.ts";
import type { Interactions } from "../runs/interactions.ts";
import { changesBetween, summariseChanges } from "./changes.ts";
import type { ReadContent } from "./git-diff.ts";
import { Timeline } from "./timeline.ts";

/** A step with more changes goes on in the next page. */
export const MAX_PAGE_CHANGES = 10_000;

export interface CheckpointParts {
  store: Store;
  environments: Environments;
  interactions: Interactions;
}

/** Shows what the steps of a run changed. It reads only snapshots, so it disturbs nothing that runs. */
export class Checkpoints {
  private readonly snapshots: Snapshots;

  constructor(private readonly parts: CheckpointParts) {
    this.snapshots = parts.environments.disks.snapshots;
  }

  /** `id` is a run's or an undo's. */
  async timeline(project: string, id: string): Promise<Timeline> {
    const { store, interactions } = this.parts;
    const run = id.startsWith(UNDO_PREFIX) ? undefined : await interactions.find(project, id);
    const rows = await store.checkpoints.of(project, id);
    const environmentId = run?.environmentId ?? rows[0]?.environment_id;
    if (!environmentId) throw new BerthError("not_found", `There is no undo "${id}". Its environment may be gone.`);
    const ends = run ? await store.events.positions(id, ["tool_result", "tool_requested"]) : [];
    return new Timeline(
      id,
      environmentId,
      rows,
      ends.map(({ seq }) => seq),
      run?.title,
    );
  }

  /** Lists the steps that changed a file. */
  async list(project: string, id: string, { page_size, page_token = "1-0" }: PageQuery): Promise<Page<Checkpoint>> {
    const [first, skipped] =
      /^(\d{1,9})-(\d{1,9})$/
        .exec(page_token || "1-0")
        ?.slice(1)
        .map(Number) ?? [];
    if (first === undefined || skipped === undefined) {
      throw new BerthError("invalid_request", '"page_token" is not valid. Send the last next_page_token as it is.');
    }
    const items: Checkpoint[] = [];
    let room = MAX_PAGE_CHANGES;
    const { rows, environmentId } = await this.timeline(project, id);
    if (rows.length === 0) await this.parts.environments.get(project, environmentId);
    for (const { step, before, after, dropped } of rows) {
      if (step < first) continue;
      if (items.length === page_size || room === 0) return { items, next_page_token: `${step}-0` };
      const checkpoint: Checkpoint = { step, changes: [], dropped: dropped ? true : undefined };
      let index = 0;
      for await (const change of dropped ? [] : changesBetween(this.snapshots, before, after)) {
        if (room === 0) return { items: [...items, checkpoint], next_page_token: `${step}-${index}` };
        if (index++ < skipped && step === first) continue;
        checkpoint.changes.push(change);
        room--;
      }
      if (dropped || checkpoint.changes.length > 0) items.push(checkpoint);
    }
    return { items };
  }

  /** What the whole run changed. It gives nothing for a run with no checkpoints. */
  async summary(project: string, id: string): Promise<ChangeSummary | undefined> {
    const timeline = await this.timeline(project, id);
    if (timeline.rows.length === 0) return undefined;
    return summariseChanges(this.snapshots, timeline.at(0), timeline.at(timeline.lastStep));
  }

  /** The runs whose changes an environment still has, in part at least, since no undo has gone back past them. */
  async notUndone(environmentId: string): Promise<Set<string>> {
    const ids = new Set<string>();
    let undoneTo: string | undefined;
    for (const { source_id, step, before, after } of await this.parts.store.checkpoints.all(environmentId)) {
      if (undoneTo === after) undoneTo = undefined;
      if (undoneTo !== undefined) undoneTo = undoneTo === before ? undefined : undoneTo;
      else if (source_id.startsWith(UNDO_PREFIX)) undoneTo = after;
      else if (step > 0) ids.add(source_id);
    }
    return ids;
  }

  /** Git-style text. Read or destroy it. */
  async diff(project: string, id: string, query: DiffQuery): Promise<Readable> {
    const { snapshots, parts } = this;
    const timeline = await this.timeline(project, id);
    const [from, to] = [timeline.at(query.from ?? 0), timeline.at(query.to ?? timeline.lastStep)];
    const folder = pathOfText(sandboxPath(query.path ?? "/")).replace(/\/$/, "");
    async function* changes(): AsyncGenerator<Change> {
      for await (const change of snapshots.compare(from, to)) if (isAtOrBelow(change[0], folder)) yield change;
    }
    const read: ReadContent = (path, file) =>
      file.chunks
        ? buffer(snapshots.read(file))
        : parts.environments.disks.readBaseFile(timeline.environmentId, path, file);
    const { gitDiff } = await import("./git-diff.ts");
    const release = await snapshots.pin(from, to);
    return Readable.from(gitDiff(changes(), read), { objectMode: false }).once("close", release);
  }
}
