import { MAX_PATH_BYTES, textOfPath } from "../protocol/file-state.ts";
import type { DiskState } from "./disk-state.ts";

const MAX_NOTICES = 10;

/** What the model is told of its disk and its sandbox. */
export const NOTICES = {
  imageChanged:
    "The base image has changed since this environment last ran, because the host's packages, its Node or the configured image did. " +
    "Its files are intact, but packages installed in it may need to be installed again.",
  processesEnded: (commands: string[]): string =>
    `The sandbox was stopped, which ended these background processes: ${JSON.stringify(commands)}. Files are intact.`,
  processesNotForked: (commands: string[]): string =>
    `This environment is a fork. It has the original's files, but not its background processes: ${JSON.stringify(commands)}.`,
  cutOff: (): string => `The sandbox was cut off and restarted. ${aftermath(false)}`,
  restarted: (isWhole: boolean): string => `The sandbox had stopped and was restarted. ${aftermath(isWhole)}`,
  tooLong: (path: string): string =>
    `A path that starts with ${JSON.stringify(textOfPath(path.slice(0, 100)))} has over ${MAX_PATH_BYTES} bytes. ` +
    "No checkpoint or download holds it, and it may be lost when the sandbox stops. Move it to a shorter path.",
  changesDropped: (cause: string): string =>
    `The latest changes to files were thrown away, and all processes were ended. ${cause}`,
};

export function aftermath(isWhole: boolean): string {
  return isWhole
    ? "Files are intact, but background processes are gone."
    : "Files are intact as of the last checkpoint, but background processes are gone. Check what the latest call wrote.";
}

export function withNotices({ notices }: DiskState, ...added: string[]): string[] {
  return [...notices.filter((notice) => !added.includes(notice)), ...added].slice(-MAX_NOTICES);
}

/** A conversation may go on in a fork, and must then hear there what it would have heard in the original. */
export function noticesForFork(original: DiskState): string[] {
  const { processes } = original;
  return withNotices(original, ...(processes.length > 0 ? [NOTICES.processesNotForked(processes)] : []));
}
