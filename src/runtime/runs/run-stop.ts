import { paused } from "../../harness/pause.ts";
import type { Outcome } from "../../protocol/events.ts";

/** Says why a run was aborted. With no outcome it is left unfinished, for its next owner. */
export class RunStop extends Error {
  constructor(readonly outcome: Outcome | undefined) {
    super(outcome?.error?.message ?? "The run passes to another process.");
  }
}

export function cancelled(message: string): Outcome {
  return { status: "cancelled", error: { code: "CANCELLED", message } };
}

export const INTERRUPTED = paused({ code: "interrupted", message: "Berth was stopped during the run." });

export function timedOut(seconds: number): Outcome {
  return paused({ code: "deadline_exceeded", message: `The run reached its limit of ${seconds} seconds.` });
}
