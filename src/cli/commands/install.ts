import { apply, editsError, stepsOf } from "../../packages/apply.ts";
import { planFrozen, planSkills } from "../../packages/plan.ts";
import type { Settings } from "../../settings/settings.ts";
import { type PackageOptions, printSteps, withProject } from "../package-session.ts";
import { tell } from "../terminal.ts";

export function install(
  folder: string | undefined,
  options: PackageOptions & { frozen?: boolean },
  settings: Settings,
): Promise<void> {
  return withProject({ ...options, dir: folder ?? options.dir }, settings, async (project, sources) => {
    const plan = await (options.frozen ? planFrozen : planSkills)(project, sources);
    const { steps, edited } = stepsOf(project, plan, sources.cache);
    if (edited.length > 0) throw editsError(edited);
    apply(project, steps, options.frozen ? undefined : plan);
    printSteps(steps);
    const count = plan.length === 1 ? "1 skill matches" : `${plan.length} skills match`;
    tell(plan.length > 0 ? `${count} agents.lock.` : "The agent requires no skills. Add one with `berth add SOURCE`.");
  });
}
