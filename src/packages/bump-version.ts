import { join } from "node:path";
import semver from "semver";
import { editFrontmatter } from "../bundle/edit-frontmatter.ts";
import { entriesNamed, folderLayout, INSTRUCTIONS_NAME, skillFileIn } from "../bundle/folder-layout.ts";
import { parseFrontmatter } from "../bundle/frontmatter.ts";
import { decodeText } from "../bundle/text.ts";
import { type DeclaredVersion, declaredVersion } from "../bundle/version.ts";
import { BerthError } from "../protocol/errors.ts";
import { markedHash } from "./installed.ts";
import { toSemver } from "./skill-files.ts";
import { readSavedText, textReplacement } from "./text-edit.ts";
import { transact } from "./transaction.ts";

export const BUMPS = ["major", "minor", "patch"] as const;

export interface Versioned {
  folder: string;
  /** Its SKILL.md or AGENTS.md. */
  path: string;
  text: string;
  version?: DeclaredVersion;
}

export function readVersioned(given: string): Versioned {
  const skill = skillFileIn(given);
  const { agent: folder, folders } = skill ? { agent: given, folders: [] } : folderLayout(given);
  const path = skill ?? entriesNamed(folders, INSTRUCTIONS_NAME)[0] ?? join(folder, "AGENTS.md");
  const text = readSavedText(path);
  return { folder, path, text, version: declaredVersion(parseFrontmatter(decodeText(Buffer.from(text)) ?? "")) };
}

/** Raises the version where it is written, and starts its entry in the changelog. */
export function bumpVersion(
  { folder, path, text, version }: Versioned,
  bump: (typeof BUMPS)[number],
): { next: string; changelog: string } {
  if (markedHash(folder)) {
    throw new BerthError("failed_precondition", `${folder} is an installed copy. Raise the version at its source.`);
  }
  const next = semver.inc(toSemver(version?.text ?? "0") ?? "", bump);
  if (!next)
    throw new BerthError(
      "invalid_request",
      `The version "${version?.text}" in ${path} is not like 1.2.3. Change it by hand.`,
    );

  // The Agent Skills format has no top-level key for it.
  const keys = version?.keys ?? (/skill\.md$/i.test(path) ? ["metadata", "version"] : ["version"]);
  const { heading, text: old = "" } = version ?? {};
  const after = heading
    ? text.replace(heading, () => heading.slice(0, -old.length) + next)
    : editFrontmatter(path, text, keys, (/^v/i.exec(old)?.[0] ?? "") + next);
  const changelog = entriesNamed(folder, /^changelog\.md$/i)[0] ?? join(folder, "CHANGELOG.md");
  const log = withEntry(readSavedText(changelog), next, /\r\n|\r|\n/.exec(text)?.[0] ?? "\n");
  transact(folder, [textReplacement({ path, after }), textReplacement({ path: changelog, after: log })]);
  return { next, changelog };
}

/** What stood under "Unreleased" becomes this version's entry. Otherwise an empty one goes above the newest. */
function withEntry(log: string, version: string, fallbackEnd: string): string {
  const end = /\r\n|\r|\n/.exec(log)?.[0] ?? fallbackEnd;
  const unreleased = /^(#{2,3}[ \t]+)\[?unreleased\]?[ \t]*$/im;
  if (unreleased.test(log)) return log.replace(unreleased, `$1${version}`);
  const entry = `## ${version}${end}`;
  const newest = /^(?=##[ \t])/m;
  if (newest.test(log)) return log.replace(newest, entry + end);
  return `${log.trim() ? log.trimEnd() : "# Changelog"}${end}${end}${entry}`;
}
