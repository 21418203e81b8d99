import { apply, stepsOf } from "../../packages/apply.ts";
import { chainText } from "../../packages/demand.ts";
import { requiresEdit } from "../../packages/edit-requires.ts";
import { planSkills } from "../../packages/plan.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Settings } from "../../settings/settings.ts";
import { type PackageOptions, printSteps, warnOfEdits, withProject } from "../package-session.ts";
import { plain, tell } from "../terminal.ts";

export function remove(names: string[], options: PackageOptions, settings: Settings): Promise<void> {
  return withProject(options, settings, async (project, sources) => {
    const before = project.agent.bundle.requires ?? [];
    const unknown = names.find((name) => !before.some((skill) => skill.name === name));
    if (unknown !== undefined) {
      const fix = project.managed.has(unknown)
        ? "Another skill does: `berth tree` shows which."
        : `It requires: ${before.map(({ name }) => name).join(", ") || "nothing"}.`;
      throw new BerthError("not_found", `AGENTS.md does not require ${unknown}. ${fix}`);
    }
    const requires = before.filter(({ name }) => !names.includes(name));
    const plan = await planSkills(project, sources, requires);
    const { steps, edited } = stepsOf(project, plan, sources.cache);
    apply(project, steps, plan, [requiresEdit(project, requires)]);
    printSteps(steps);
    for (const { entry, demands } of plan) {
      if (names.includes(entry.name)) tell(plain(`${entry.name} stays installed, for ${chainText(demands[0])}`));
    }
    warnOfEdits(edited);
  });
}
