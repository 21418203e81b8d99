import { expect, it } from "vitest";
import { textOf } from "../../protocol/conversation.ts";
import { useSkill } from "./use-skill.ts";

const skill = (name: string, description: string, files: string[] = []) => ({
  name,
  description,
  folder: `/.agents/skills/${name}`,
  body: `Body of ${name}.`,
  files,
});
const SKILLS = [
  ...Array.from({ length: 500 }, (_, index) => skill(`filler-${index}`, "Does one more thing.")),
  skill("weekly-digest", "Summarise the notes of a week.", ["scripts/collect.py"]),
  skill("billing", "Send invoices to customers."),
];

async function use(name: string, skills = SKILLS) {
  const output = await useSkill.run({ name }, { skills });
  return { text: textOf(output.content), failed: output.is_error };
}

it.each(["weekly-digest", " Weekly_Digest"])("gives the stored body, folder and files for %j", async (name) => {
  const { text, failed } = await use(name);
  expect(failed).toBe(false);
  expect(text).toMatch(/\n\/\.agents\/skills\/weekly-digest\/scripts\/collect\.py\n\nBody of weekly-digest\.\n/);
});

it.each([
  ["weekly-digets", "weekly-digest"],
  ["invoice", "billing"],
])("answers %j with a short list that starts with %s", async (query, best) => {
  const { text, failed } = await use(query);
  expect(failed).toBe(true);
  expect(text.split("\n")).toHaveLength(11);
  expect(text.split("\n")[1]).toContain(`- ${best}: `);
});

it("does not guess between two spellings, and says when there are no skills", async () => {
  expect((await use("A B", [skill("a-b", ""), skill("a_b", "")])).failed).toBe(true);
  expect((await use("x", [])).text).toContain("no skills");
});
