import type { Limits } from "./driver.ts";

/** What the model is told when a limit is hit. */
export const LIMIT_NOTES = {
  memory: ({ memoryMb }: Limits): string =>
    `A process was killed because the sandbox reached its memory limit of ${memoryMb} MB.`,
  processes: ({ processes }: Limits): string => `The sandbox reached its limit of ${processes} processes and threads.`,
  processKill: ({ processes }: Limits): string =>
    `Background processes were killed because they left no room below the limit of ${processes} processes and threads.`,
  diskKill: (): string => "Running processes were killed because they wrote past the disk limit.",
  overDisk: ({ diskMb }: Limits): string =>
    `The environment is over its disk limit of ${diskMb} MB. Delete files to go on.`,
};
