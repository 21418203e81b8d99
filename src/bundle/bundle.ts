import type { HookPolicy } from "./hooks/policy.ts";

/** One line under `requires.skills`. */
export interface RequiredSkill {
  name: string;
  /** Its source and version, as written. */
  from: string;
}

export interface Skill {
  name: string;
  description: string;
  /** As its author wrote it, such as `1.0`. Most skills have none. */
  version?: string;
  /** The skill's folder in the sandbox, such as `/.agents/skills/report`. */
  folder: string;
  /** SKILL.md without its frontmatter. */
  body: string;
  /** Its other files, relative to `folder`. */
  files: string[];
  requires?: RequiredSkill[];
  /** Set by `disable-model-invocation`: the model gets it only when a user's message calls for it. */
  userOnly?: true;
}

/** Something wrong in an agent's files. An error stops a run; a warning becomes one of its notices. */
export interface Finding {
  severity: "error" | "warning";
  file: string;
  line: number;
  message: string;
}

/** Something that a run must have. Declaring it grants nothing. */
export interface Need {
  kind: "program" | "host" | "credential";
  name: string;
  /** A skill's name, `AGENTS.md` or `hooks.json`. */
  by: string;
}

/** A shell script that prepares the sandbox. */
export interface Setup {
  script: string;
  /** The paths and patterns of the files that its result depends on, if not the usual ones. */
  inputs?: string[];
}

/** An agent's instructions, skills and hooks, parsed. It holds only JSON, and is stored by digest. */
export interface Bundle {
  name?: string;
  version?: string;
  description?: string;
  /** AGENTS.md without its frontmatter. */
  instructions: string;
  skills: Skill[];
  hooks?: HookPolicy;
  /** The skills that AGENTS.md asks for. */
  requires?: RequiredSkill[];
  needs?: Need[];
  setup?: Setup;
  findings: Finding[];
}

/** A file at its place in the sandbox. `read` is called only for the files that are parsed, or that hooks use. */
export interface BundleFile {
  /** Absolute, such as `/.agents/AGENTS.md`. */
  path: string;
  size: number;
  mode?: number;
  /** Taken from a sandbox in which an agent has run, so never a part of the hooks. */
  byAgent?: boolean;
  read(): Promise<Uint8Array>;
}
