import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { skillFileIn } from "../bundle/folder-layout.ts";
import { isWithin } from "../bundle/local-file.ts";
import { walkFolder } from "../bundle/walk-folder.ts";
import { BerthError } from "../protocol/errors.ts";
import { readPackageFiles } from "./check-files.ts";
import { contentHash } from "./content-hash.ts";
import { SkillFiles } from "./skill-files.ts";
import type { PackageSource } from "./source.ts";

/** A folder on this machine has one release: what it holds now, without what git ignores. */
export function pathSource(agent: string, id: string): PackageSource {
  let skill: SkillFiles | undefined;
  const read = (): SkillFiles => (skill ??= readSkill(agent, id));
  return {
    id,
    versions: async () => [read().version ?? []].flat(),
    release: async () => ({ pin: contentHash(read().files), version: read().version }),
    files: async () => read().files,
  };
}

function readSkill(agent: string, id: string): SkillFiles {
  const path = resolve(agent, id);
  if (!skillFileIn(path)) {
    throw new BerthError("not_found", `${path} is not a folder with a SKILL.md. Name a skill's own folder.`);
  }
  const folder = realpathSync(path);
  if (isWithin(folder, agent)) {
    throw new BerthError("invalid_request", `${id} holds the agent itself. Move the skill into a folder of its own.`);
  }
  const { files, findings } = walkFolder({ folder, project: folder, excluded: [], hasSkills: false });
  const [finding] = findings;
  if (finding) throw new BerthError("invalid_request", `${id}/${finding.file}: ${finding.message}`);
  return new SkillFiles(id, readPackageFiles(files));
}
