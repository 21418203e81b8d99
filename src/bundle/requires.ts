import { isRecord } from "../protocol/json.ts";
import type { Need, RequiredSkill } from "./bundle.ts";
import type { Frontmatter } from "./frontmatter.ts";
import type { Problem } from "./loose-yaml.ts";
import { quoted } from "./text.ts";

export interface Requires {
  skills: RequiredSkill[];
  needs: Need[];
  problems: Problem[];
}

/** What a required skill may be called. It becomes a folder's name. */
export const SKILL_NAME = /^(?=.{1,64}$)[\p{Ll}\p{Lo}\p{Nd}]+([-_][\p{Ll}\p{Lo}\p{Nd}]+)*$/u;

const NEEDS: Record<Need["kind"], { pattern: RegExp; example: string }> = {
  program: { pattern: /^[\w/][\w.+/-]{0,199}$/, example: "jq, with no version" },
  host: { pattern: /^(\*\.)?[\p{L}\p{N}_.-]{1,253}$/u, example: "api.example.com, with no scheme, port or path" },
  credential: { pattern: /^[\w-]{1,200}$/, example: "a secret's id or a variable's name, never its value" },
};

/** Reads `requires:`. Published skills use `dependencies` and `metadata.requires` for other things, so those are left. */
export function readRequires({ fields }: Pick<Frontmatter, "fields">, by: string): Requires {
  const result: Requires = { skills: [], needs: [], problems: [] };
  const { value, line = 1, repeated } = fields.get("requires") ?? {};
  const problem = (message: string): void => void result.problems.push({ line, message });
  if (!value) return result;
  if (repeated) problem(`${quoted(repeated)} is given twice under requires. Remove one.`);
  if (!isRecord(value)) {
    problem("requires must be a map of skills, programs, hosts and credentials. Check its indentation and quotes.");
    return result;
  }
  for (const [key, entries] of Object.entries(value)) {
    const kind = key.toLowerCase().replace(/s$/, "");
    if (kind === "skill") result.skills.push(...skillsOf(entries, problem));
    else if (isNeed(kind)) result.needs.push(...namesOf(kind, entries, problem).map((name) => ({ kind, name, by })));
    else problem(`Unknown key ${quoted(key)} in requires, where the keys are skills, programs, hosts and credentials.`);
  }
  return result;
}

function skillsOf(entries: unknown, problem: (message: string) => void): RequiredSkill[] {
  // Each may also be typed as an item of a list.
  return [entries || []].flat().flatMap((map) => {
    if (!isRecord(map)) problem("Under requires.skills, write one `NAME: SOURCE` a line.");
    return Object.entries(isRecord(map) ? map : {}).flatMap(([name, from]) => {
      if (!SKILL_NAME.test(name)) {
        problem(
          `The required skill ${quoted(name)} needs a name of at most 64 lower-case letters, digits and hyphens.`,
        );
      } else if (typeof from !== "string" || !from.trim()) {
        problem(
          `Give the source of the required skill ${name} as one line, such as https://HOST/REPO.git//FOLDER#^1.0.`,
        );
      } else return { name, from: from.trim() };
      return [];
    });
  });
}

function namesOf(kind: Need["kind"], entries: unknown, problem: (message: string) => void): string[] {
  const items = typeof entries === "string" ? entries.split(/[\s,]+/) : [entries ?? []].flat();
  const { pattern, example } = NEEDS[kind];
  const names = items.filter((item): item is string => typeof item === "string" && pattern.test(item));
  if (names.length < items.filter(Boolean).length) problem(`Write each of requires.${kind}s as ${example}.`);
  return [...new Set(names)];
}

function isNeed(kind: string): kind is Need["kind"] {
  return Object.hasOwn(NEEDS, kind);
}
