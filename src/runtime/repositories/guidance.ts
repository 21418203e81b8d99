import { posix } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Bundle, BundleFile, Finding, Skill } from "../../bundle/bundle.ts";
import { findSkills } from "../../bundle/find-skills.ts";
import { findingText, warning } from "../../bundle/findings.ts";
import { parseFrontmatter } from "../../bundle/frontmatter.ts";
import { LIMITS, TOO_LARGE } from "../../bundle/limits.ts";
import { decodeText, NOT_UTF8 } from "../../bundle/text.ts";
import { BerthError } from "../../protocol/errors.ts";
import { pathOfText, textOfPath } from "../../protocol/file-state.ts";
import { baselineOf } from "../../snapshots/baseline.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";
import { readManifest } from "./supply.ts";

/** In each folder, the first of these counts. */
export const GUIDE_NAMES = ["agents.md", "claude.md"];
const SKILLS = /^\.(agents|claude)\/skills\//;
const MAX_LINKS = 8;

/** What a repository tells an agent. It comes from the baseline, so never from what the agent wrote. */
export interface Guidance {
  path: string;
  /** The instructions of each folder that has some, by its absolute path. */
  guides: Map<string, { file: string; text: string }>;
  skills: Skill[];
  findings: Finding[];
}

export async function readGuidance(snapshots: Snapshots, head: string, path: string): Promise<Guidance> {
  const supplied = (await baselineOf(snapshots, head)) ?? head;
  const { files } = await readManifest(snapshots, supplied, path);

  /** A link is followed only to another file that was supplied. */
  async function open(name: string, links = MAX_LINKS): Promise<BundleFile | undefined> {
    const entry = Object.hasOwn(files, name)
      ? await snapshots.find(supplied, pathOfText(`${path}/${name}`))
      : undefined;
    if (entry?.type === "link" && links > 0) return open(posix.join(name, "..", textOfPath(entry.target)), links - 1);
    if (entry?.type !== "file") return undefined;
    return { path: `${path}/${name}`, size: entry.size, read: () => buffer(snapshots.read(entry)) };
  }

  const guidance: Guidance = { path, guides: new Map(), skills: [], findings: [] };
  const names = Object.keys(files);
  const baseNames = names.map((name) => name.slice(name.lastIndexOf("/") + 1).toLowerCase());
  for (const name of GUIDE_NAMES.flatMap((guide) => names.filter((_, index) => baseNames[index] === guide))) {
    const [file, folder] = [`${path}/${name}`, posix.dirname(`${path}/${name}`)];
    if (guidance.guides.has(folder)) continue;
    const content = await open(name);
    const text = content && content.size <= LIMITS.parsedFileBytes ? decodeText(await content.read()) : undefined;
    if (text !== undefined) guidance.guides.set(folder, { file, text: text.trim() });
    else {
      const cause = !content
        ? "This link leads out of the repository."
        : content.size > LIMITS.parsedFileBytes
          ? TOO_LARGE
          : NOT_UTF8;
      // A run must not go without the rules of the whole repository. Those of one folder may be a test's fixture.
      if (folder === path) throw new BerthError("invalid_request", findingText(warning(file, 1, cause)));
      guidance.findings.push(warning(file, 1, cause));
    }
  }

  for (const tool of [".agents", ".claude"]) {
    const own: BundleFile[] = [];
    for (const name of names.filter((name) => SKILLS.test(name) && name.startsWith(tool))) {
      const file = await open(name);
      if (file) own.push({ ...file, path: name.slice(tool.length) });
    }
    const findings: Finding[] = [];
    for (const skill of await findSkills(own, findings))
      guidance.skills.push({ ...skill, folder: `${path}/${tool}${skill.folder}` });
    for (const finding of findings) guidance.findings.push({ ...finding, file: `${path}/${tool}${finding.file}` });
  }
  return guidance;
}

/** The instructions at the repository's top, unless they are the agent's own. */
export function ownInstructions({ guides, path }: Guidance, { instructions }: Bundle): string | undefined {
  const text = guides.get(path)?.text;
  return text && ![text, parseFrontmatter(text).body].includes(instructions) ? text : undefined;
}

/** Of two skills with one name, the earlier wins. */
export function uniqueSkills(skills: Skill[]): Skill[] {
  const names = new Set<string>();
  return skills.filter(({ name }) => !names.has(name.toLowerCase()) && names.add(name.toLowerCase()));
}
