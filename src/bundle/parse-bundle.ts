import { posix } from "node:path";
import type { Bundle, BundleFile, Finding, Need, Skill } from "./bundle.ts";
import { skillCatalogue } from "./catalogue.ts";
import { findSkills, isSameFile, isSkillFile } from "./find-skills.ts";
import { bothPlaces, error, ifSupplied, sortFindings, warning } from "./findings.ts";
import { type Field, parseFrontmatter, textOf } from "./frontmatter.ts";
import { isHooksFile } from "./hooks/policy.ts";
import { readHooks } from "./hooks/read-hooks.ts";
import { LIMITS, TOO_LARGE } from "./limits.ts";
import { nearMisses, resembles } from "./near-misses.ts";
import { offeredSkills } from "./offered-skills.ts";
import { readRequires } from "./requires.ts";
import { readSetup, SETUP_KEYS } from "./setup.ts";
import { compareText, decodeText, NOT_UTF8, shorten } from "./text.ts";
import { declaredVersion } from "./version.ts";

type Instructions = Omit<Bundle, "skills" | "hooks" | "needs" | "findings">;

export const INSTRUCTIONS_FILE = /^(\/\.agents)?\/agents\.md$/i;
const AGENT_KEYS = ["name", "version", "description", "requires", "metadata", ...SETUP_KEYS];
const WRITTEN_SETUP = "This file was written in a sandbox, so its setup script is not run. Supply the file yourself.";

/** Whether a file at this sandbox path is part of the agent, rather than something that it works on. */
export function isBundlePath(path: string): boolean {
  if (path.startsWith("/.agents/")) return !/^\/\.agents\/workspace(\/|$)/.test(path);
  return /^\/(skills?|\.agent)\//i.test(path) || resembles(path.slice(1)) !== undefined;
}

/** Whether `parseBundle` may read this file's content. Of the others it reads only those that hooks use. */
export function isParsedFile(path: string): boolean {
  return isBundlePath(path) && (INSTRUCTIONS_FILE.test(path) || isSkillFile(path) || isHooksFile(path));
}

/** Reads an agent from files at their sandbox paths. What is wrong with them comes back in `findings`. */
export async function parseBundle(files: BundleFile[]): Promise<Bundle> {
  const own = files.filter(({ path }) => isBundlePath(path));
  const findings: Finding[] = [];
  const needs: Need[] = [];
  const instructions = await readInstructions(own, findings, needs);
  const skills = await findSkills(own, findings, needs);
  const hooks = await readHooks(own, findings, needs);
  return {
    ...instructions,
    skills,
    ...(hooks && { hooks }),
    ...(needs.length > 0 && { needs }),
    findings: sortFindings([...findings, ...unreadFindings(own), ...catalogueFindings(offeredSkills(skills), own)]),
  };
}

async function readInstructions(files: BundleFile[], findings: Finding[], needs: Need[]): Promise<Instructions> {
  const rank = (path: string): number => (path.startsWith("/.agents/") ? 0 : 2) + (path.endsWith("/AGENTS.md") ? 0 : 1);
  const [file, ...others] = files
    .filter(({ path }) => INSTRUCTIONS_FILE.test(path))
    .sort((a, b) => rank(a.path) - rank(b.path) || compareText(a.path, b.path));
  if (!file) return { instructions: "" };
  const { path } = file;
  if (!path.endsWith("/AGENTS.md")) {
    findings.push(warning(path, 1, "Rename this file to AGENTS.md: other tools look for that exact name."));
  }
  for (const other of others) {
    if (posix.dirname(other.path) === posix.dirname(path)) {
      findings.push(
        warning(other.path, 1, "This file is not read, because the folder has another AGENTS.md. Remove one."),
      );
    } else if (!(await isSameFile(file, other))) findings.push(ifSupplied(other, bothPlaces(other.path, path)));
  }

  const isTooLarge = file.size > LIMITS.parsedFileBytes;
  const text = isTooLarge ? undefined : decodeText(await file.read());
  if (text === undefined) {
    findings.push(error(path, 1, isTooLarge ? TOO_LARGE : NOT_UTF8));
    return { instructions: "" };
  }
  const { fields, body, problems } = parseFrontmatter(text);
  const version = declaredVersion({ fields, body })?.text;
  if (!isAgentFrontmatter(fields)) return { instructions: text.trim(), ...(version && { version }) };

  // An agent must not run without what it requires because a line nearby is broken.
  const [, lostKey] = (fields.size === 0 && /^\s*(---|```)/.test(text) && /^(requires|setup)[ \t]*:/m.exec(text)) || [];
  if (lostKey && problems.length === 0) {
    findings.push(
      error(path, 1, `\`${lostKey}:\` is not read. Put it at the top, with one \`---\` line above and one below.`),
    );
  }
  for (const { line, message } of problems) {
    findings.push(
      (lostKey || /^"(requires|setup|setup_inputs)" (is given twice|was not read)/.test(message) ? error : warning)(
        path,
        line,
        message,
      ),
    );
  }
  const requires = readRequires({ fields }, "AGENTS.md");
  for (const { line, message } of requires.problems) findings.push(error(path, line, message));
  for (const need of requires.needs) needs.push(need);
  const { setup, problems: setupProblems } = readSetup({ fields });
  for (const { line, message } of setupProblems) findings.push(ifSupplied(file, error(path, line, message)));

  const instructions: Instructions = { instructions: body, ...(version && { version }) };
  if (setup && file.byAgent) findings.push(warning(path, fields.get("setup")?.line ?? 1, WRITTEN_SETUP));
  else if (setup) instructions.setup = setup;
  for (const key of ["name", "description"] as const) {
    const value = textOf(fields, key);
    if (value) instructions[key] = value;
  }
  return { ...instructions, ...(requires.skills.length > 0 && { requires: requires.skills }) };
}

/** Rules such as `Important: never push` between two horizontal lines are instructions, and must not be dropped. */
export function isAgentFrontmatter(fields: Map<string, Field>): boolean {
  return fields.size === 0 || AGENT_KEYS.some((key) => fields.has(key));
}

/** Rules that were supplied under a name or in a way that Berth does not read. */
function unreadFindings(files: BundleFile[]): Finding[] {
  // An agent's own notes may have any name.
  const paths = files.filter(({ path, byAgent }) => !byAgent || INSTRUCTIONS_FILE.test(path)).map(({ path }) => path);
  const message = "Only the berth command reads this file. Give its tools and network rules in the request.";
  return [
    ...nearMisses(paths, ["AGENTS.md", "hooks.json"]),
    ...paths.filter((path) => /^(\/\.agents)?\/agent\.ya?ml$/i.test(path)).map((path) => warning(path, 1, message)),
  ];
}

function catalogueFindings(skills: Skill[], files: BundleFile[]): Finding[] {
  const { cut } = skillCatalogue(skills);
  if (cut.length === 0) return [];
  const folder = skills.find(({ name }) => name === cut[0])?.folder;
  const paths = files.map(({ path }) => path).filter((path) => isSkillFile(path) && posix.dirname(path) === folder);
  const message =
    `The skill catalogue is over its ${LIMITS.catalogueCharacters} characters, so ${cut.length} of ${skills.length} ` +
    `descriptions are cut in the prompt. Shorten them or remove skills. Cut: ${shorten(cut.join(", "), 2000)}`;
  return [warning(paths.sort()[0] ?? "/.agents/skills", 1, message)];
}
