import { join } from "node:path";
import { formatLock, LOCK_NAME, type LockedSkill, readLockText } from "../bundle/lockfile.ts";
import { BerthError } from "../protocol/errors.ts";
import type { Cache } from "./cache.ts";
import { EDITS_FIX } from "./check-lock.ts";
import { editsText, type Installed, isPristine, readInstalled, writeInstalled } from "./installed.ts";
import type { PlannedSkill } from "./plan.ts";
import type { Project } from "./project.ts";
import { type TextEdit, textReplacement } from "./text-edit.ts";
import { type Replacement, transact } from "./transaction.ts";

/** One folder under skills/, or its entry in the lock, that has to change. */
export interface Step {
  name: string;
  before?: LockedSkill;
  after?: PlannedSkill;
  /** False if the folder is right already. */
  touchesFolder: boolean;
}

export interface Steps {
  steps: Step[];
  /** Edited skills that need no change, and so are left as they are. */
  edited: string[];
}

/** Compares a plan with the disk. Throws if following it would lose anything that Berth did not write. */
export function stepsOf(project: Project, plan: PlannedSkill[], cache: Cache): Steps {
  const planned = new Map(plan.map((skill) => [skill.entry.name, skill]));
  const result: Steps = { steps: [], edited: [] };
  const blocked: string[] = [];
  for (const name of [...new Set([...planned.keys(), ...project.managed])].sort()) {
    const entries = project.locked.filter((entry) => entry.name === name);
    const [before] = entries;
    const after = planned.get(name);
    const installed = project.installed(name);
    const isRelocked = formatLock(before ? [before] : []) !== formatLock(after ? [after.entry] : []);
    let touchesFolder = installed ? !after || installed.hash !== after.entry.hash : after !== undefined;
    if (installed && touchesFolder && !isPristine(installed) && !entries.some(({ hash }) => hash === installed.hash)) {
      const base = installed.installedAs ?? before?.hash;
      const isSame = after && before && base === after.entry.hash;
      const text = describe(name, installed, base, isSame ? after.files : undefined, cache);
      (isSame ? result.edited : blocked).push(text);
      touchesFolder = false;
    }
    if (isRelocked || touchesFolder) result.steps.push({ name, before, after, touchesFolder });
  }
  if (blocked.length > 0) throw editsError(blocked);
  return result;
}

export function editsError(edits: string[]): BerthError {
  const lines = [
    "Nothing was changed, so as not to overwrite your work:",
    ...edits.map((line) => `  ${line}`),
    EDITS_FIX,
  ];
  return new BerthError("failed_precondition", lines.join("\n"));
}

function describe(
  name: string,
  installed: Installed,
  base: string | undefined,
  files: PlannedSkill["files"] | undefined,
  cache: Cache,
): string {
  if (!base) return `skills/${name} is the agent's own; to have both, add the other with --as NAME`;
  const original = files ?? (/^sha256:\w+$/.test(base) ? cache.files(base) : undefined);
  return `skills/${name} was edited${original ? editsText(original, installed) : ""}`;
}

/** Writes the skills, the lock (unless `plan` is missing) and the edits, all or nothing. */
export function apply(project: Project, steps: Step[], plan?: PlannedSkill[], edits: TextEdit[] = []): void {
  const folders = steps.filter(({ touchesFolder }) => touchesFolder);
  // Fetching and asking take time, in which an editor or another command may have been here.
  const isStale = ({ name }: Step): boolean =>
    readInstalled(project.pathOf(name))?.hash !== project.installed(name)?.hash;
  if (readLockText(project.folder) !== project.lockText || folders.some(isStale)) {
    throw new BerthError(
      "aborted",
      "The agent's files changed while this command ran. Nothing was written: run it again.",
    );
  }
  const replacements: Replacement[] = folders.map(({ name, after }) => ({
    path: project.pathOf(name),
    make: after && ((staged) => writeInstalled(staged, name, after.files)),
  }));
  const text = plan?.length ? formatLock(plan.map(({ entry }) => entry)) : undefined;
  if (plan && text !== project.lockText) {
    const path = join(project.folder, LOCK_NAME);
    replacements.push(text === undefined ? { path } : textReplacement({ path, after: text }));
  }
  transact(project.folder, [...replacements, ...edits.map(textReplacement)]);
}
