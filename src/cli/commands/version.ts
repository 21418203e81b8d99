import { relative } from "node:path";
import { BUMPS, bumpVersion, readVersioned } from "../../packages/bump-version.ts";
import { BerthError } from "../../protocol/errors.ts";
import { plain, tell } from "../terminal.ts";

/** With no `part`, prints the version. */
export async function version(
  part: string | undefined,
  folder: string | undefined,
  { dir }: { dir: string },
): Promise<void> {
  const bump = BUMPS.find((each) => each === part);
  if (part !== undefined && !bump) {
    throw new BerthError("invalid_request", `"${part}" is not major, minor or patch. To name a folder, use -C FOLDER.`);
  }
  const versioned = readVersioned(folder ?? dir);
  const [file, old] = [relative(".", versioned.path), versioned.version?.text];
  if (!bump) {
    if (old) return console.log(plain(old));
    throw new BerthError("not_found", `${file} has no version. \`berth version minor\` starts it at 0.1.0.`);
  }
  const { next, changelog } = bumpVersion(versioned, bump);
  tell(plain(`${file}: ${old ?? "no version"} → ${next}. Say what changed in ${relative(".", changelog)}.`));
  console.log(next);
}
