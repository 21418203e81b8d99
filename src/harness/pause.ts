import type { Outcome } from "../protocol/events.ts";
import type { RunError } from "../protocol/interaction.ts";

export function paused({ code, message }: RunError): Outcome {
  return { status: "incomplete", error: { code, message: `${message} A follow-up goes on from here.` } };
}

/** This is thrown to pause the run from deep inside a step. */
export class Pause extends Error {
  constructor(readonly reason: RunError) {
    super(reason.message);
  }
}
