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
  /** The run works on this repository, which may have instructions of its own. */
  repository?: { path: string; instructions?: string };
}

function sandboxSection(repository: string | undefined): string {
  const place = repository
    ? `Commands and relative paths start in the user's git repository, ${repository}. They get all that you change in it as a patch, committed or not, so keep scratch files in /tmp.`
    : "Commands start in /. Keep your work in /workspace; files there stay between turns, and the user can download them.";
  return `# Your sandbox
You work alone, as root, in a Linux sandbox that has bash, Python, Node and git.
${place}
Do the task with your tools instead of describing it. Read a file before you change it.
Printed output is not saved: check that every file the task asks for exists, then answer briefly and name those files.`;
}

const SKILLS = `# Skills
When a skill fits the task, call use_skill with its name before anything else, and follow what it says.`;

/** Holds nothing that changes during a conversation, such as the time, so that providers' caches hit. */
export function systemPrompt({ stored, bundle, call, hosts, repository }: PromptParts): string {
  const called = bundle.skills
    .filter(({ userOnly }) => userOnly)
    .map(({ name }) => `The user's /${name} asks for the skill ${name}.`);
  const skills =
    bundle.skills.length > 0 ? [SKILLS, ...called, skillCatalogue(bundle.skills).text].join("\n") : undefined;
  const sandbox = `${sandboxSection(repository?.path)}\n${networkLine(hosts)}`;
  return [stored, bundle.instructions, repository?.instructions, call, sandbox, skills]
    .map((section) => section?.trim())
    .filter(Boolean)
    .join("\n\n");
}

function networkLine(hosts: string[]): string {
  if (hosts.length === 0) return "The sandbox has no network.";
  const reach = hosts.includes("*") ? "the public internet" : `only these hosts: ${[...new Set(hosts)].join(", ")}`;
  return `The sandbox reaches ${reach}. Where a host needs a credential, it is added for you.`;
}
