import semver from "semver";
import type { AgentFolder } from "../bundle/agent-folder.ts";
import { LOCK_NAME, type LockedSkill } from "../bundle/lockfile.ts";
import { BerthError } from "../protocol/errors.ts";
import { chainText, type Demand, walkDemands } from "./demand.ts";
import { isPristine } from "./installed.ts";
import { Project } from "./project.ts";
import { releaseText } from "./requirement.ts";
import { SkillFiles } from "./skill-files.ts";

export const EDITS_FIX = "Move an edited skill's folder elsewhere, or delete it, and run `berth install`.";

/** Throws unless the folder holds exactly what its lock says, and the lock is what its files require. Asks no one. */
export async function checkLock(folder: AgentFolder): Promise<void> {
  const project = new Project(folder);
  const mounted = new Set(folder.files.map(({ path }) => path.split("/").slice(2, 4).join("/").toLowerCase()));
  const drift: string[] = [];
  let hasEdits = false;
  const intact = new Set<string>();
  for (const { name, hash } of project.locked) {
    const installed = project.installed(name);
    if (!installed) drift.push(`skills/${name} is not installed`);
    else if (installed.hash === hash) intact.add(name);
    else if (isPristine(installed)) drift.push(`skills/${name} is another release than the locked one`);
    else {
      drift.push(`skills/${name} was edited`);
      hasEdits = true;
    }
    if (intact.has(name) && !mounted.has(`skills/${name}`))
      drift.push(`skills/${name} lies behind a link that is not followed`);
  }
  drift.push(
    ...leftovers(project),
    ...(await lockDrift(project, async ({ name, source }) =>
      intact.has(name) ? new SkillFiles(source, project.installed(name)?.files ?? []) : undefined,
    )),
  );
  if (drift.length > 0) throw driftError(drift, hasEdits ? EDITS_FIX : "Run `berth install`.");
}

/** Throws if a locked skill is missing or another release, as in a new clone or after a pull. Edits are let through. */
export function checkInstalled(folder: AgentFolder): void {
  const project = new Project(folder);
  const drift = project.locked.flatMap(({ name, hash }) => {
    const installed = project.installed(name);
    if (!installed) return `skills/${name} is not installed`;
    return installed.hash !== hash && isPristine(installed)
      ? `skills/${name} is another release than the locked one`
      : [];
  });
  if (drift.length > 0) throw driftError(drift, "Run `berth install`.");
}

/** How the lock differs from what is required. `read` gives a locked skill's files, where they are to be had. */
export async function lockDrift(
  project: Project,
  read: (entry: LockedSkill, demand: Demand) => Promise<SkillFiles | undefined>,
): Promise<string[]> {
  const bySource = new Map(project.locked.map((entry) => [entry.source, entry]));
  const reached = new Set<LockedSkill>();
  const drift: string[] = [];
  let isWhole = true;
  const demands = await walkDemands(project.roots(), async (demand) => {
    const entry = bySource.get(demand.location.id);
    if (!entry) return undefined;
    reached.add(entry);
    if (entry.name !== demand.name) drift.push(`${chainText(demand)} is locked under the name ${entry.name}`);
    const skill = await read(entry, demand);
    isWhole &&= skill !== undefined;
    const requires = skill?.requirements({ label: entry.name, location: demand.location, pin: entry.pin }) ?? [];
    return { ...entry, requires: project.toInstall(requires, entry.name) };
  });
  for (const demand of demands) {
    const entry = bySource.get(demand.location.id);
    if (!entry) drift.push(`${chainText(demand)} (${demand.location.id}) is not locked`);
    else if (!meets(entry, demand)) drift.push(`${chainText(demand)} is locked at ${releaseText(entry)}`);
  }
  const unused = isWhole ? project.locked.filter((entry) => !reached.has(entry)) : [];
  return [...drift, ...unused.map(({ name }) => `${name} is locked, but nothing requires it`)];
}

function leftovers({ managed, locked }: Project): string[] {
  const names = new Set(locked.map(({ name }) => name));
  return [...managed].filter((name) => !names.has(name)).map((name) => `skills/${name} is installed, but not locked`);
}

function meets({ version = "", pin, refs = [] }: LockedSkill, { range, ref }: Demand): boolean {
  return range ? semver.satisfies(version, range) : !ref || ref === pin || refs.includes(ref);
}

export function driftError(drift: string[], fix: string): BerthError {
  const lines = [`The agent does not match its ${LOCK_NAME}:`, ...drift.map((line) => `  ${line}`), fix];
  return new BerthError("failed_precondition", lines.join("\n"));
}
