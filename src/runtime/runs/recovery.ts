import type { Outcome } from "../../protocol/events.ts";
import { type InteractionRecord, NOBODY } from "../../store/interaction-store.ts";
import type { Jobs } from "../../store/jobs.ts";
import type { Store } from "../../store/store.ts";
import type { Ownership } from "./ownership.ts";
import { cancelled, INTERRUPTED } from "./run-stop.ts";
import type { Runner } from "./runner.ts";
import { unfinishedWork } from "./unfinished-work.ts";

/** A run that is resumed this often without getting anywhere may be what brings the server down. */
export const MAX_FRUITLESS_RESUMES = 10;
/** Each sweep offers this many of the oldest runs. The rest wait in the table, at no cost. */
const MAX_OFFERED = 100;
const QUEUE = "runs";

type OwnedRun = Pick<InteractionRecord, "id" | "owner">;

/** Deals with runs whose owner is gone: a background run goes on, and any other is closed so that a follow-up can. */
export class Recovery {
  constructor(
    private readonly store: Store,
    private readonly ownership: Ownership,
    private readonly runner: Runner,
    /** In a cluster, runs that need an owner go through this queue to a replica that has room. */
    readonly queue?: Jobs,
  ) {}

  takeFromQueue(): void {
    // A run that is turned away is offered again by the next sweep.
    this.queue?.work<OwnedRun>(QUEUE, async (run) => {
      if (!this.runner.hasFreeSlot) return;
      const living = run.owner === NOBODY ? new Set<string>() : await this.ownership.living();
      if (this.isAbandoned(run, living)) await this.takeOver(run);
    });
  }

  async offer({ id, owner }: OwnedRun): Promise<void> {
    if (this.queue && owner !== this.ownership.id) await this.queue.send(QUEUE, id, { id, owner });
    else if (!this.runner.has(id) && !this.runner.isDraining) await this.takeOver({ id, owner });
  }

  /** Only a server does this, since a command would take a run along when it exits. */
  async adoptAbandoned(): Promise<void> {
    await this.ownership.living();
    const runs = await this.store.interactions.ownedByOrNobody(this.ownership.id);
    const idle = runs.filter(({ id }) => !this.runner.has(id));
    for (const run of this.queue ? idle.slice(0, MAX_OFFERED) : idle) await this.offer(run);
  }

  /** Any process may close an abandoned run that would not go on anyway. Returns true if it did. */
  async closeIfAbandoned(run: InteractionRecord): Promise<boolean> {
    if (run.status !== "in_progress" || this.runner.has(run.id) || !(await this.endingOf(run))) return false;
    if (!this.isAbandoned(run, await this.ownership.living())) return false;
    await this.takeOver(run);
    return true;
  }

  /** A run that this process owns and is not running could not store its end, as when the disk was full. */
  private isAbandoned({ id, owner }: OwnedRun, living: Set<string>): boolean {
    return !this.runner.has(id) && (owner === this.ownership.id || !living.has(owner));
  }

  private async takeOver(abandoned: OwnedRun): Promise<void> {
    await this.runner.start(abandoned.id, async (owner) => {
      const run = await this.store.interactions.claim(abandoned, owner);
      if (!run) return undefined;
      const { resumes, closing } = await unfinishedWork(this.store.events, run.id);
      const emit = await this.runner.writer(run);
      for (const event of closing) await emit(event);

      const ending = (await this.endingOf(run)) ?? (resumes >= MAX_FRUITLESS_RESUMES ? INTERRUPTED : undefined);
      if (!ending) {
        const message = "Berth was stopped during the run. It goes on.";
        if (abandoned.owner !== NOBODY) await emit({ type: "notice", code: "resumed", message });
        return run;
      }
      await emit({ type: "finished", ...ending });
      if (run.request.store === false) await this.store.interactions.delete(run.id);
      return undefined;
    });
  }

  /** Returns undefined for a run that should go on. */
  private async endingOf({ id, request }: InteractionRecord): Promise<Outcome | undefined> {
    const cancel = (await this.store.inbox.pending({ id })).findLast(({ type }) => type === "cancel");
    if (cancel) return cancelled(cancel.reason);
    return request.background ? undefined : INTERRUPTED;
  }
}
