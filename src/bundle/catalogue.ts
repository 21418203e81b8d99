import type { Skill } from "./bundle.ts";
import { LIMITS } from "./limits.ts";
import { fairShare, shorten } from "./text.ts";

type Entry = Pick<Skill, "name" | "description">;

/** Below this, a description says too little to choose a skill by. */
const SHORTEST_DESCRIPTION = 60;
const LOOK_UP = "Call `use_skill` with a keyword to look skills up.";
const LIST_BUDGET = LIMITS.catalogueCharacters - 200;

/** The list of skills for the system prompt, and the names of those that it does not show whole. */
export function skillCatalogue(skills: Entry[]): { text: string; cut: string[] } {
  const budget = skills.reduce((rest, { name }) => rest - `- ${name}: \n`.length, LIST_BUDGET);
  const lengths = skills.map(({ description }) => description.length);
  const room = fairShare(lengths, budget);
  if (room < SHORTEST_DESCRIPTION) return { text: namesOnly(skills), cut: skills.map(({ name }) => name) };

  const lines = skills.map(({ name, description }) => `- ${name}: ${shorten(description, room)}`);
  const cut = skills.filter(({ description }) => description.length > room).map(({ name }) => name);
  if (cut.length > 0) lines.push(`Some descriptions are shortened. ${LOOK_UP}`);
  return { text: lines.join("\n"), cut };
}

function namesOnly(skills: Entry[]): string {
  const lines: string[] = [];
  let left = LIST_BUDGET;
  for (const { name } of skills) {
    const line = `- ${name}`;
    if (line.length >= left) continue;
    lines.push(line);
    left -= line.length + 1;
  }
  const hidden = skills.length - lines.length;
  return [...lines, `Only names are listed${hidden > 0 ? `, and ${hidden} more are not` : ""}. ${LOOK_UP}`].join("\n");
}
