import semver from "semver";
import { planSkills } from "../../packages/plan.ts";
import { releaseText, shortPin } from "../../packages/requirement.ts";
import type { Settings } from "../../settings/settings.ts";
import { type PackageOptions, withProject } from "../package-session.ts";
import { type ListOptions, printList } from "../table.ts";

interface Row {
  name: string;
  locked?: string;
  /** What `berth update` would choose. */
  wanted: string;
  latest?: string;
  source: string;
}

/** Returns 1 if anything is outdated. */
export function outdated(
  folder: string | undefined,
  options: PackageOptions & ListOptions,
  settings: Settings,
): Promise<number> {
  return withProject({ ...options, dir: folder ?? options.dir }, settings, async (project, sources) => {
    sources.preferred = [];
    const rows: Row[] = [];
    for (const { entry, demands } of await planSkills(project, sources)) {
      const { name, source, version, hash, pin } = entry;
      const old = project.locked.find((each) => each.source === source);
      const latest = semver.maxSatisfying(await sources.versions(demands[0]), "*") ?? undefined;
      const isBehind = version && latest && semver.gt(latest, version);
      if (old?.hash === hash && old.version === version && !isBehind) continue;
      const isMoved = version && old?.version === version && old.hash !== hash;
      const wanted = releaseText(entry) + (isMoved ? ` (now ${shortPin(pin ?? hash)})` : "");
      rows.push({ name, locked: old && releaseText(old), wanted, latest, source });
    }
    printList(
      rows,
      {
        SKILL: (row) => row.name,
        LOCKED: (row) => row.locked,
        WANTED: (row) => row.wanted,
        LATEST: (row) => row.latest,
        SOURCE: (row) => row.source,
      },
      options,
      "Every skill is up to date.",
    );
    return rows.length > 0 ? 1 : 0;
  });
}
