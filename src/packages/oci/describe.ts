import type { Bundle } from "../../bundle/bundle.ts";
import { INSTRUCTIONS_NAME, MANIFEST_NAME, SKILL_FILE } from "../../bundle/folder-layout.ts";
import { parseFrontmatter, textOf } from "../../bundle/frontmatter.ts";
import { LIMITS } from "../../bundle/limits.ts";
import type { Manifest } from "../../bundle/manifest.ts";
import { parseBundle } from "../../bundle/parse-bundle.ts";
import { summarise } from "../../bundle/summary.ts";
import { decodeText, oneLine } from "../../bundle/text.ts";
import { sha256 } from "../../protocol/sha256.ts";
import type { AgentSummary } from "../../protocol/summary.ts";
import { isExecutable } from "../content-hash.ts";
import type { PackageFile } from "../source.ts";
import type { Kind } from "./artifact.ts";
import { readBlind } from "./asks.ts";

export interface Description {
  name: string;
  version?: string;
  description?: string;
  license?: string;
  /** Its findings name paths in the package. */
  bundle: Bundle;
  manifest: Manifest;
  variables: string[];
  summary: AgentSummary;
}

/** What a package's files say about it, the same on every machine. `fallbackName` is for one that gives no name. */
export async function describe(kind: Kind, files: PackageFile[], fallbackName: string): Promise<Description> {
  const { fields } = parseFrontmatter(textAt(files, kind === "skill" ? SKILL_FILE : INSTRUCTIONS_NAME));
  const { manifest, variables } = readBlind(kind === "agent" ? textAt(files, MANIFEST_NAME) : "");
  const name = oneLine(textOf(fields, "name") ?? manifest.id ?? fallbackName);

  const folder = kind === "skill" ? `/.agents/skills/${name.replace(/[/.]/g, "_")}/` : "/.agents/";
  const mounted = files.map((file) => ({
    path: folder + file.path,
    size: file.content.length,
    mode: isExecutable(file) ? 0o755 : 0o644,
    content: file.content,
    read: async () => file.content,
  }));
  const bundle = await parseBundle(mounted);
  const hashes = Object.fromEntries(mounted.map(({ path, content }) => [path, sha256(content)]));
  const own = kind === "skill" ? bundle.skills.find((skill) => `${skill.folder}/` === folder) : bundle;
  const findings = bundle.findings.map((finding) => ({ ...finding, file: finding.file.slice(folder.length) }));
  return {
    name,
    version: own?.version,
    description: own?.description ?? manifest.description,
    license: textOf(fields, "license") ?? textOf(fields, "licence"),
    bundle: { ...bundle, findings },
    manifest,
    variables,
    summary: summarise(bundle, hashes, manifest),
  };
}

export function textAt(files: PackageFile[], name: RegExp): string {
  const content = files.find(({ path }) => name.test(path))?.content;
  return (content && content.length <= LIMITS.parsedFileBytes && decodeText(content)) || "";
}
