import type { RequiredSkill } from "../bundle/bundle.ts";
import type { LockedSkill } from "../bundle/lockfile.ts";
import { BerthError } from "../protocol/errors.ts";
import { driftError, lockDrift } from "./check-lock.ts";
import { contentHash } from "./content-hash.ts";
import { chainText, type Demand, walkDemands } from "./demand.ts";
import type { Project } from "./project.ts";
import { resolve } from "./resolve.ts";
import type { PackageFile } from "./source.ts";
import type { Sources } from "./sources.ts";

export interface PlannedSkill {
  entry: LockedSkill;
  files: PackageFile[];
  /** Everything that asks for it, the nearest to the agent first. */
  demands: [Demand, ...Demand[]];
}

/** The skills that the agent should have. `requires` stands in for what AGENTS.md says now. Nothing is written. */
export async function planSkills(
  project: Project,
  sources: Sources,
  requires?: RequiredSkill[],
): Promise<PlannedSkill[]> {
  const roots = project.roots(requires);
  const chosen = await resolve(roots, sources);
  const bySource = new Map<string, [Demand, ...Demand[]]>();
  for (const demand of await walkDemands(roots, async ({ location }) => chosen.get(location.id))) {
    if (!bySource.get(demand.location.id)?.push(demand)) bySource.set(demand.location.id, [demand]);
  }
  const plan = [...bySource].flatMap(([source, demands]) => {
    const choice = chosen.get(source);
    if (!choice) return [];
    const { pin, version, skill } = choice;
    const [{ name, location }] = demands;
    const files = skill.named(name);
    const refs = [...new Set(demands.flatMap(({ ref }) => (ref && ref !== pin ? ref : [])))];
    const entry = {
      name,
      source,
      version,
      refs,
      pin: location.kind === "path" ? undefined : pin,
      hash: contentHash(files),
    };
    return { entry, files, demands };
  });
  checkNames(project, plan);
  return plan;
}

/** Exactly what is locked, or an error that says how the lock has drifted. It never asks for versions or tags. */
export async function planFrozen(project: Project, sources: Sources): Promise<PlannedSkill[]> {
  const plan: PlannedSkill[] = [];
  const changed: string[] = [];
  const drift = await lockDrift(project, async (entry, demand) => {
    const live = sources.isLiveFolder(demand.location) ? (await sources.at(demand, undefined)).skill : undefined;
    if (live && contentHash(live.named(entry.name)) !== entry.hash) {
      changed.push(`${entry.source} has changed since ${entry.name} was locked`);
      return undefined;
    }
    const skill = live ?? (await sources.lockedFiles(entry, demand.location));
    plan.push({ entry, files: skill.named(entry.name), demands: [demand] });
    return skill;
  });
  if (drift.length + changed.length === 0) return plan;
  throw driftError(
    [...changed, ...drift],
    "Nothing was written. Run `berth install` without --frozen, and commit the lock.",
  );
}

function checkNames(project: Project, plan: PlannedSkill[]): void {
  const taken = new Map<string, string>();
  for (const { name, folder } of project.ownSkills) {
    // One at skills/NAME is dealt with when the files are compared.
    if (folder.split("/").slice(3).join("/") !== name)
      taken.set(name.toLowerCase(), `the agent's own ${folder.slice("/.agents/".length)}`);
  }
  for (const { entry, demands } of plan) {
    const own = `${entry.source}, by ${chainText(demands[0])}`;
    const other = taken.get(entry.name);
    if (other) {
      const fix = "Give one of them another name: berth add SOURCE --as NAME";
      throw new BerthError("already_exists", `Two skills are called ${entry.name}:\n  ${other}\n  ${own}\n${fix}`);
    }
    taken.set(entry.name, own);
  }
}
