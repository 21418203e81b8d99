import { apply, stepsOf } from "../../packages/apply.ts";
import { parse, requiredSkillFor, requiresEdit } from "../../packages/edit-requires.ts";
import { planSkills } from "../../packages/plan.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Settings } from "../../settings/settings.ts";
import { printChanges } from "../changes.ts";
import { changesOf, type PackageOptions, printSteps, warnOfEdits, withProject } from "../package-session.ts";
import { tell } from "../terminal.ts";

export function add(typed: string[], options: PackageOptions & { as?: string }, settings: Settings): Promise<void> {
  if (options.as && typed.length > 1)
    throw new BerthError("invalid_request", "--as names one skill. Add them one at a time.");
  return withProject(options, settings, async (project, sources) => {
    let requires = project.agent.bundle.requires ?? [];
    const added = new Set<string>();
    for (const each of typed) {
      const skill = await requiredSkillFor(project, sources, each, { as: options.as, others: requires });
      requires = [...requires.filter((other) => parse(other).location.id !== parse(skill).location.id), skill];
      added.add(skill.name);
    }
    const plan = await planSkills(project, sources, requires);
    // One that was given without a version stays compatible with the version that was chosen.
    requires = requires.map((skill) => {
      const { location, range, ref } = parse(skill);
      const version = plan.find(({ entry }) => entry.source === location.id)?.entry.version;
      const isOpen = added.has(skill.name) && !range && !ref && location.kind !== "path";
      return isOpen && version ? { ...skill, from: `${skill.from.replace(/#$/, "")}#^${version}` } : skill;
    });

    const { steps, edited } = stepsOf(project, plan, sources.cache);
    const changes = await changesOf(project, steps);
    apply(project, steps, plan, [requiresEdit(project, requires)]);
    printSteps(steps);
    if (steps.length === 0) tell("AGENTS.md requires it, and it is installed already.");
    printChanges(changes.filter(({ needs_review }) => needs_review));
    warnOfEdits(edited);
  });
}
