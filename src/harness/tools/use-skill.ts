import * as z from "zod";
import type { Skill } from "../../bundle/bundle.ts";
import { failure, success } from "../tool.ts";
import { defineTool } from "./define-tool.ts";

export const MAX_FILES = 100;
const MAX_MATCHES = 10;
const MAX_DESCRIPTION_LENGTH = 300;
const MAX_QUERY_LENGTH = 200;

export const useSkill = defineTool({
  name: "use_skill",
  description: "Load a skill's instructions, then follow them. Keywords in place of a name search the skills.",
  parameters: z.object({ name: z.string() }),
  needs: ["skills"],
  async run({ name }, { skills }) {
    const skill = findSkill(skills, name);
    return skill ? success(present(skill)) : failure(suggest(skills, name.slice(0, MAX_QUERY_LENGTH)));
  },
  isParallelSafe: true,
  display: () => ({ kind: "skill", label: "Skill", subject: "name" }),
  hooks: {
    arguments: ({ name }, skills) => (typeof name === "string" ? { name: findSkill(skills, name)?.name ?? name } : {}),
    foreignNames: ["Skill", "activate_skill"],
    copilotName: "skill",
    foreignInputs: ({ name }) => [{ skill: name }],
  },
});

/** `Weekly_Digest` finds `weekly-digest`, unless it could mean two skills. */
function findSkill(skills: Skill[], name: string): Skill | undefined {
  const plain = wordsOf(name).join("-");
  const alike = skills.filter((skill) => wordsOf(skill.name).join("-") === plain);
  return skills.find((skill) => skill.name === name) ?? (plain && alike.length === 1 ? alike[0] : undefined);
}

function present({ name, folder, files, body }: Skill): string {
  const lines = [`Skill ${name}. Paths in it are relative to ${folder} unless they say otherwise.`];
  if (files.length > 0) lines.push("Its files:", ...files.slice(0, MAX_FILES).map((file) => `${folder}/${file}`));
  if (files.length > MAX_FILES) lines.push(`and ${files.length - MAX_FILES} more, which list_files shows.`);
  return `${lines.join("\n")}\n\n${body}\n\nNothing has been done yet: now carry out these steps with your tools.`;
}

function suggest(skills: Skill[], query: string): string {
  if (skills.length === 0) return "This agent has no skills. Go on without one.";
  const wanted = [...trigramsOf(query)];
  const shared = (text: string): number => {
    const trigrams = trigramsOf(text);
    return wanted.filter((trigram) => trigrams.has(trigram)).length;
  };
  const closest = skills
    .map((skill) => ({ skill, score: 2 * shared(skill.name) + shared(skill.description) }))
    .sort((a, b) => b.score - a.score)
    .slice(0, MAX_MATCHES)
    .map(({ skill }) => `- ${skill.name}: ${skill.description.replace(/\s+/g, " ").slice(0, MAX_DESCRIPTION_LENGTH)}`);
  return [
    `No skill is named ${JSON.stringify(query)}. If one of these fits, call use_skill with its name:`,
    ...closest,
  ].join("\n");
}

function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
}

/** Runs of three letters match through typing errors and word endings. */
function trigramsOf(text: string): Set<string> {
  const padded = ` ${wordsOf(text).join(" ")} `;
  return new Set(Array.from({ length: padded.length - 2 }, (_, index) => padded.slice(index, index + 3)));
}
