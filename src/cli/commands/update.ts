import { apply, stepsOf } from "../../packages/apply.ts";
import { planSkills } from "../../packages/plan.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Settings } from "../../settings/settings.ts";
import { printChanges } from "../changes.ts";
import { confirm } from "../confirm.ts";
import { EXIT } from "../exit-codes.ts";
import { changesOf, moveText, type PackageOptions, printSteps, warnOfEdits, withProject } from "../package-session.ts";
import { plain, tell } from "../terminal.ts";

export function update(
  names: string[],
  options: PackageOptions & { yes?: boolean; dryRun?: boolean },
  settings: Settings,
): Promise<number> {
  return withProject(options, settings, async (project, sources) => {
    const locked = project.locked.map(({ name }) => name);
    const unknown = names.find((name) => !locked.includes(name));
    if (unknown !== undefined) {
      throw new BerthError(
        "not_found",
        `${unknown} is not in agents.lock, which has: ${locked.join(", ") || "nothing"}.`,
      );
    }
    sources.preferred = names.length > 0 ? project.locked.filter(({ name }) => !names.includes(name)) : [];
    const plan = await planSkills(project, sources);
    const { steps, edited } = stepsOf(project, plan, sources.cache);
    warnOfEdits(edited);
    if (steps.length === 0) {
      tell("Nothing newer fits the ranges. `berth outdated` shows what lies beyond them.");
      return EXIT.done;
    }
    for (const { name, before, after } of steps) {
      if (!before?.pin || !after || !before.version || before.version !== after.entry.version) continue;
      if (before.hash !== after.entry.hash)
        tell(plain(`The tag of ${name} was moved: ${moveText(before, after.entry)}`));
    }
    const changes = await changesOf(project, steps);
    printChanges(changes);
    const isAgreed =
      !options.dryRun && (options.yes || !changes.some(({ needs_review }) => needs_review) || (await ask()));
    if (!isAgreed) {
      tell("Nothing was written.");
      return options.dryRun ? EXIT.done : EXIT.failed;
    }
    apply(project, steps, plan);
    printSteps(steps);
    return EXIT.done;
  });
}

async function ask(): Promise<boolean> {
  if (!process.stdin.isTTY) {
    throw new BerthError(
      "failed_precondition",
      "This update needs review, and nothing was written. To accept it, add --yes.",
    );
  }
  return confirm("Accept these changes?");
}
