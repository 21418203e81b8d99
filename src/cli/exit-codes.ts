import type { Status } from "../protocol/interaction.ts";

export const EXIT = { done: 0, failed: 1, couldNotRun: 2, paused: 3, cancelled: 130 } as const;

export function exitCodeOf(status: Status): number {
  if (status === "completed") return EXIT.done;
  if (status === "incomplete") return EXIT.paused;
  return status === "cancelled" ? EXIT.cancelled : EXIT.failed;
}
