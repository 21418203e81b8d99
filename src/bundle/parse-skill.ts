import { posix } from "node:path";
import { isRecord } from "../protocol/json.ts";
import type { Finding, Need, Skill } from "./bundle.ts";
import { warning } from "./findings.ts";
import { type Field, parseFrontmatter, textOf } from "./frontmatter.ts";
import { readRequires } from "./requires.ts";
import { oneLine, quoted, shorten } from "./text.ts";
import { declaredVersion } from "./version.ts";

// The limits of the Agent Skills specification.
export const MAX_NAME = 64;
export const MAX_DESCRIPTION = 1024;
export const MAX_COMPATIBILITY = 500;
const LEGAL_NAME = /^[\p{Ll}\p{Lo}\p{Nd}]+(-[\p{Ll}\p{Lo}\p{Nd}]+)*$/u;

const DERIVED_DESCRIPTION = 300;

export interface ParsedSkill {
  skill: Omit<Skill, "files">;
  needs: Need[];
  findings: Finding[];
}

/** Reads one SKILL.md. Many published skills break the specification, so whatever is wrong is only a warning. */
export function parseSkill(path: string, text: string): ParsedSkill {
  const { fields, body, problems } = parseFrontmatter(text);
  const findings = problems.map(({ line, message }) => warning(path, line, message));
  const warn = (key: string, message: string): void => {
    findings.push(warning(path, fields.get(key)?.line ?? 1, message));
  };

  const folder = posix.dirname(path);
  const folderName = oneLine(posix.basename(folder)).normalize();
  const declared = textOf(fields, "name");
  const name = declared ? oneLine(declared).normalize() : folderName;
  const description = textOf(fields, "description");

  if (fields.size === 0) {
    const fix = "Start the file with `name:` and `description:` between two `---` lines.";
    warn("name", `No frontmatter was read, so the name is the folder's and the description is the first text. ${fix}`);
  } else {
    if (!declared) warn("name", `There is no name, so the folder's is used. Add \`name: ${folderName}\`.`);
    if (!description) warn("description", "There is no description, so the first text is used. Add `description:`.");
  }
  if (name.length > MAX_NAME || !LEGAL_NAME.test(name)) {
    warn(
      "name",
      `The name ${quoted(name)} should be at most ${MAX_NAME} lower-case letters, digits and single hyphens.`,
    );
  }
  if (name !== folderName)
    warn("name", `The name ${quoted(name)} differs from the folder "${folderName}". Rename one.`);
  checkOtherFields(fields, warn);

  const requires = readRequires({ fields }, name);
  for (const { message } of requires.problems) warn("requires", message);
  const version = declaredVersion({ fields, body })?.text;

  const skill = {
    name,
    description: oneLine(description ?? firstText(body) ?? name),
    ...(version && { version }),
    folder,
    body,
    ...(requires.skills.length > 0 && { requires: requires.skills }),
    ...(isUserOnly(fields, text) && { userOnly: true as const }),
  };
  return { skill, needs: requires.needs, findings };
}

/** Anything but a plain no counts as a yes, also in frontmatter that is too broken to read. */
function isUserOnly(fields: Map<string, Field>, text: string): boolean {
  const key = [...fields.keys()].find((each) => /^disable[-_]?model[-_]?invocation$/.test(each));
  const value = fields.size > 0 ? key && fields.get(key)?.value : /^disable-model-invocation:(.*)/m.exec(text)?.[1];
  return Boolean(value) && !/^(false|no|off|0)$/i.test(String(value).trim());
}

function checkOtherFields(fields: Map<string, Field>, warn: (key: string, message: string) => void): void {
  for (const [key, most] of Object.entries({ description: MAX_DESCRIPTION, compatibility: MAX_COMPATIBILITY })) {
    const length = [...(textOf(fields, key) ?? "")].length;
    if (length > most) warn(key, `The ${key} has ${length} characters. Shorten it to ${most}.`);
  }
  if (typeof (fields.get("allowed-tools")?.value ?? "") !== "string") {
    warn("allowed-tools", "allowed-tools should be one line of names, separated by spaces.");
  }
  if (fields.has("hooks")) warn("hooks", "A skill's own hooks do not run. List them in the agent's hooks.json.");
  const metadata = fields.get("metadata")?.value;
  if (metadata && !isMapOfText(metadata)) warn("metadata", "metadata should be a map whose values are text.");
}

function isMapOfText(value: unknown): boolean {
  return isRecord(value) && Object.values(value).every((each) => typeof each === "string");
}

/** The first paragraph that is not a heading, or else the first heading. */
function firstText(body: string): string | undefined {
  const prose = body.replace(/^(#.*|[-=]{3,}|```.*)$/gm, "").split(/\n[ \t]*\n/);
  const text = prose.find((paragraph) => paragraph.trim()) ?? /^#+ (.+)/m.exec(body)?.[1];
  return text && shorten(oneLine(text), DERIVED_DESCRIPTION);
}
