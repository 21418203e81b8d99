import { NO_TOKENS } from "../../protocol/conversation.ts";
import type { Outcome } from "../../protocol/events.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { Store } from "../../store/store.ts";
import type { Ownership } from "./ownership.ts";
import { cancelled, INTERRUPTED } from "./run-stop.ts";
import type { Runner } from "./runner.ts";

/** A run that is resumed this often without getting anywhere may be what brings the server down. */
const MAX_FRUITLESS_RESUMES = 10;
const RESUMED = "resumed";

type Held = Pick<InteractionRecord, "id" | "owner">;

/** Deals with runs whose owner is gone: a background run goes on, and any other is closed so that a follow-up can. */
export class Recovery {
  constructor(
    private readonly store: Store,
    private readonly ownership: Ownership,
    private readonly runner: Runner,
  ) {}

  /** Only a server does this, since a command would take a run along when it exits. */
  async adoptAbandoned(): Promise<void> {
    // In this order, so that a run's owner has announced itself by the time the owners are read.
    const unfinished = await this.store.interactions.unfinished();
    const living = await this.ownership.living();
    for (const run of unfinished) {
      if (this.isAbandoned(run, living) && !this.runner.isDraining) await this.takeOver(run);
    }
  }

  /** Any process may close an abandoned run that would not go on anyway. True if it did. */
  async closeIfAbandoned(run: InteractionRecord): Promise<boolean> {
    if (run.status !== "in_progress" || !endingOf(run) || this.runner.has(run.id)) return false;
    if (!this.isAbandoned(run, await this.ownership.living())) return false;
    await this.takeOver(run);
    return true;
  }

  /** One of ours that is not running could not store its end, as when the disk was full. */
  private isAbandoned({ id, owner }: Held, living: Set<string>): boolean {
    return !this.runner.has(id) && (owner === this.ownership.id || !living.has(owner));
  }

  private async takeOver(held: Held): Promise<void> {
    await this.runner.start(held.id, async (owner) => {
      const run = await this.store.interactions.claim(held, owner);
      if (!run) return undefined;
      const { resumes, isMidReply } = await this.sinceLastStep(run.id);
      const emit = await this.store.events.writer(run);
      if (isMidReply) await emit({ type: "retry", reason: "Berth was stopped during the reply.", usage: NO_TOKENS });

      const ending = endingOf(run) ?? (resumes >= MAX_FRUITLESS_RESUMES ? INTERRUPTED : undefined);
      if (!ending) {
        await emit({ type: "notice", code: RESUMED, message: "Berth was stopped during the run. It goes on." });
        return run;
      }
      await emit({ type: "finished", ...ending });
      if (run.request.store === false) await this.store.interactions.delete(run.id);
      return undefined;
    });
  }

  private async sinceLastStep(id: string): Promise<{ resumes: number; isMidReply: boolean }> {
    let resumes = 0;
    let isMidReply = false;
    const lastStep = await this.store.events.lastSeq(id, ["reply", "tool_result", "compaction"]);
    for await (const event of this.store.events.read(id, lastStep)) {
      if (event.type === "notice" && event.code === RESUMED) resumes += 1;
      if (event.type === "delta" || event.type === "retry") isMidReply = event.type === "delta";
    }
    return { resumes, isMidReply };
  }
}

function endingOf({ cancelReason, request }: InteractionRecord): Outcome | undefined {
  if (cancelReason !== null) return cancelled(cancelReason);
  return request.background ? undefined : INTERRUPTED;
}
