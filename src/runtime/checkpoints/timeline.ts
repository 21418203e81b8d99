import { BerthError } from "../../protocol/errors.ts";
import type { CheckpointRow } from "../../store/checkpoint-store.ts";

/** The states of the files during a run, or around an undo, which counts as one step. */
export class Timeline {
  constructor(
    readonly id: string,
    readonly environmentId: string,
    /** Only a step that changed something has a row. */
    readonly rows: CheckpointRow[],
    /** For each step of a run, the `seq` of the event that ended it. */
    readonly stepEnds: number[],
    /** The start of a run's task. An undo has none. */
    readonly title?: string,
  ) {}

  /** Its place among the checkpoints of its environment. */
  get position(): number {
    return this.rows[0]?.position ?? 0;
  }

  get lastStep(): number {
    return Math.max(this.stepEnds.length, this.rows.at(-1)?.step ?? 0);
  }

  /** The snapshot of the files as they were after a step. */
  at(step: number): string {
    if (this.rows.length === 0) {
      const causes = "It has not started yet, it ran before Berth kept them, or its environment is gone";
      throw new BerthError("failed_precondition", `The run "${this.id}" has no checkpoints. ${causes}.`);
    }
    if (step > this.lastStep) {
      throw new BerthError("invalid_request", `There is no step ${step}. Give one from 0 to ${this.lastStep}.`);
    }
    const [reached, next] = [this.rows.findLast((row) => row.step <= step), this.rows.find((row) => row.step > step)];
    if (reached && !reached.dropped) return reached.after;
    if (next && !next.dropped) return next.before;
    const kept = this.rows.find((row) => row.step > step && !row.dropped);
    const fix = `${kept ? `Steps from ${kept.step - 1} on are kept. ` : ""}Raise BERTH_CHECKPOINT_MB to keep more.`;
    throw new BerthError("failed_precondition", `The checkpoint of step ${step} was dropped to save space. ${fix}`);
  }
}
