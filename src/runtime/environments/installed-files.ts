import type { LocalFile } from "../../bundle/local-file.ts";
import type { EnvironmentRecord } from "../../store/environment-store.ts";

/** Each value is a file's stamp, and after `@` the position of the environment's latest checkpoint when it was copied. */
type Installed = EnvironmentRecord["installed"];

const OUTDATED = "outdated";

function read(value = OUTDATED): { stamp: string; position: number } {
  const [stamp = "", position = -1] = value.split("@");
  return { stamp, position: Number(position) };
}

/** What must be copied and removed to bring an environment in step with an agent's folder. */
export function planInstall(
  before: Installed,
  folder: LocalFile[],
  position = -1,
): { installed: Installed; changed: LocalFile[]; removed: string[] } {
  const installed: Installed = {};
  for (const { path, size, modifiedMs, mode } of folder) {
    const [stamp, known = OUTDATED] = [`${size} ${modifiedMs} ${mode}`, before[path]];
    installed[path] = read(known).stamp === stamp ? known : `${stamp}@${position}`;
  }
  const changed = folder.filter(({ path }) => installed[path] !== before[path]);
  return { installed, changed, removed: Object.keys(before).filter((path) => !installed[path]) };
}

/** When the files go back to the checkpoint at a position, what was copied since must be copied again. */
export function installedAt(installed: Installed, position: number): Installed {
  return mapValues(installed, (value) => (read(value).position < position ? value : OUTDATED));
}

/** A new environment has checkpoints of its own, and these files came before them all. */
export function inherited(installed: Installed): Installed {
  return mapValues(installed, (value) => read(value).stamp);
}

function mapValues(installed: Installed, map: (value: string) => string): Installed {
  return Object.fromEntries(Object.entries(installed).map(([path, value]) => [path, map(value)]));
}
