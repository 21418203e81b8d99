import type { Need } from "../../bundle/bundle.ts";
import { checkLock } from "../../packages/check-lock.ts";
import { planSkills } from "../../packages/plan.ts";
import { releaseText, wantedText } from "../../packages/requirement.ts";
import type { Settings } from "../../settings/settings.ts";
import { type PackageOptions, withProject } from "../package-session.ts";
import { printJson, printLines } from "../terminal.ts";

interface Branch {
  label: string;
  /** The key of its own branches. */
  key?: string;
}

/** What is installed, and why. It asks no server. */
export function tree(
  folder: string | undefined,
  options: PackageOptions & { json?: boolean },
  settings: Settings,
): Promise<void> {
  return withProject({ dir: folder ?? options.dir, offline: true }, settings, async (project, sources) => {
    await checkLock(project.agent);
    sources.readsFolders = false;
    const plan = await planSkills(project, sources);
    const { name, bundle } = project.agent;
    const needsOf = (by: string): Need[] => bundle.needs?.filter((need) => need.by === by) ?? [];
    if (options.json) {
      const skills = plan.map(({ entry, demands }) => ({
        ...entry,
        required_by: demands.map((demand) => ({
          by: demand.file ?? demand.by?.demand.name,
          range: demand.range,
          ref: demand.ref,
        })),
      }));
      return printJson({ name, version: bundle.version, skills, needs: bundle.needs ?? [] });
    }

    const branches = new Map<string, Branch[]>();
    const attach = (key: string, branch: Branch): void =>
      void branches.set(key, [...(branches.get(key) ?? []), branch]);
    const attachNeeds = (key: string, by: string): void => {
      for (const need of needsOf(by)) attach(key, { label: `needs ${need.kind} ${need.name}` });
    };
    attachNeeds("AGENTS.md", "AGENTS.md");
    for (const skill of project.ownSkills) {
      const key = `${skill.folder.slice("/.agents/".length)}/SKILL.md`;
      attach("AGENTS.md", { label: [skill.name, skill.version, "(own)"].filter(Boolean).join(" "), key });
      attachNeeds(key, skill.name);
    }
    for (const { entry } of plan) attachNeeds(entry.name, entry.name);
    for (const { entry, demands } of plan) {
      for (const demand of demands) {
        const asked = demand.range || demand.ref ? ` ${wantedText(demand)}` : "";
        const label = `${entry.name} ${releaseText(entry)} (${entry.source}${asked})`;
        attach(demand.file ?? demand.by?.demand.name ?? "", { label, key: entry.name });
      }
    }
    printLines([`${name} ${bundle.version ?? ""}`.trim(), ...draw(branches, "AGENTS.md", "", new Set())]);
  });
}

/** A skill's own branches are drawn once; after that it is marked (*). */
function* draw(branches: Map<string, Branch[]>, parent: string, margin: string, drawn: Set<string>): Generator<string> {
  drawn.add(parent);
  const own = branches.get(parent) ?? [];
  for (const [index, { label, key = "" }] of own.entries()) {
    const isLast = index === own.length - 1;
    yield `${margin}${isLast ? "└── " : "├── "}${label}${drawn.has(key) ? " (*)" : ""}`;
    if (branches.has(key) && !drawn.has(key)) yield* draw(branches, key, margin + (isLast ? "    " : "│   "), drawn);
  }
}
