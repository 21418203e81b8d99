import type { TurnResult } from "./turn.ts";

export const EXIT = { done: 0, failed: 1, couldNotRun: 2, paused: 3, denied: 4, cancelled: 130 } as const;

export function exitCodeOf({
  interaction: { status },
  denials,
}: Pick<TurnResult, "interaction"> & { denials: unknown[] }): number {
  if (status === "completed") return denials.length > 0 ? EXIT.denied : EXIT.done;
  if (status === "incomplete" || status === "requires_action") return EXIT.paused;
  return status === "cancelled" ? EXIT.cancelled : EXIT.failed;
}
