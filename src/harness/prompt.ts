import type { Bundle } from "../bundle/bundle.ts";
import { skillCatalogue } from "../bundle/catalogue.ts";

export interface PromptParts {
  /** This is the saved agent's `system_instruction`. */
  stored: string | undefined;
  bundle: Bundle;
  /** This is the `system_instruction` of this call. */
  call: string | undefined;
  /** These are the hosts of the allowlist. */
  hosts: string[];
}

const SANDBOX = `# Your sandbox
You work alone, as root, in a Linux sandbox that has bash, Python, Node and git.
Commands start in /. Keep your work in /workspace; files there stay between turns, and the user can download them.
Do the task with your tools instead of describing it. Read a file before you change it.
Printed output is not saved: check that every file the task asks for exists, then answer briefly and name those files.`;

const SKILLS = `# Skills
When a skill fits the task, call use_skill with its name before anything else, and follow what it says.`;

/** Holds nothing that changes during a conversation, such as the time, so that providers' caches hit. */
export function systemPrompt({ stored, bundle, call, hosts }: PromptParts): string {
  const called = bundle.skills
    .filter(({ userOnly }) => userOnly)
    .map(({ name }) => `The user's /${name} asks for the skill ${name}.`);
  const skills =
    bundle.skills.length > 0 ? [SKILLS, ...called, skillCatalogue(bundle.skills).text].join("\n") : undefined;
  return [stored, bundle.instructions, call, `${SANDBOX}\n${networkLine(hosts)}`, skills]
    .map((section) => section?.trim())
    .filter(Boolean)
    .join("\n\n");
}

function networkLine(hosts: string[]): string {
  if (hosts.length === 0) return "The sandbox has no network.";
  const reach = hosts.includes("*") ? "the public internet" : `only these hosts: ${[...new Set(hosts)].join(", ")}`;
  return `The sandbox reaches ${reach}. Where a host needs a credential, it is added for you.`;
}
