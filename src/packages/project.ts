import { existsSync, readdirSync } from "node:fs";
import { basename, join, posix, relative, resolve } from "node:path";
import type { AgentFolder } from "../bundle/agent-folder.ts";
import type { RequiredSkill } from "../bundle/bundle.ts";
import { entriesNamed, isFolder } from "../bundle/folder-layout.ts";
import { isWithin } from "../bundle/local-file.ts";
import { type LockedSkill, parseConflictedLock, parseLock, readLockText } from "../bundle/lockfile.ts";
import { compareText } from "../bundle/text.ts";
import { BerthError } from "../protocol/errors.ts";
import type { Demand } from "./demand.ts";
import { type Installed, isPristine, markedHash, readInstalled } from "./installed.ts";
import { parseRequirement, pathLocation, type Requirement } from "./requirement.ts";

/** An agent's folder, seen as what it requires, what is locked and what is installed. */
export class Project {
  /** The folder that holds AGENTS.md. */
  readonly folder: string;
  readonly skillsFolder: string;
  readonly lockText: string | undefined;
  readonly locked: LockedSkill[];
  /** The folders under skills/ that are Berth's: those locked, and those that it installed and nobody has edited. */
  readonly managed: Set<string>;
  private readonly seen = new Map<string, Installed | undefined>();

  constructor(
    readonly agent: AgentFolder,
    { fixLock = false } = {},
  ) {
    this.folder = join(agent.root, agent.onDisk("/.agents"));
    this.skillsFolder = entriesNamed(this.folder, /^skills$/i).at(-1) ?? join(this.folder, "skills");
    this.lockText = readLockText(this.folder);
    this.locked = (fixLock ? parseConflictedLock : parseLock)(this.lockText);
    this.managed = new Set(this.locked.map(({ name }) => name));
    for (const name of isFolder(this.skillsFolder) ? readdirSync(this.skillsFolder) : []) {
      const installed = !this.managed.has(name) && markedHash(this.pathOf(name)) && this.installed(name);
      if (installed && isPristine(installed)) this.managed.add(name);
    }
  }

  pathOf(name: string): string {
    return join(this.skillsFolder, name);
  }

  installed(name: string): Installed | undefined {
    if (!this.seen.has(name)) this.seen.set(name, readInstalled(this.pathOf(name)));
    return this.seen.get(name);
  }

  /** The skills that the agent's author wrote. */
  get ownSkills(): AgentFolder["bundle"]["skills"] {
    return this.agent.bundle.skills.filter(({ folder }) => !this.managed.has(folder.split("/")[3] ?? ""));
  }

  /** What AGENTS.md and the agent's own skills ask for. */
  roots(requires: RequiredSkill[] = this.agent.bundle.requires ?? []): Demand[] {
    const askers = [
      { folder: ".", file: "AGENTS.md", requires },
      ...this.ownSkills.map(({ folder: mounted, requires = [] }) => {
        const folder = posix.relative("/.agents", mounted);
        return { folder, file: `${folder}/SKILL.md`, requires };
      }),
    ];
    return askers.flatMap(({ folder, file, requires }) => {
      const demands = requires
        .toSorted((a, b) => compareText(a.name, b.name))
        .map((skill) => ({ ...parseRequirement(skill, { label: file, location: pathLocation(folder) }), file }));
      const names = new Map<string, string>();
      for (const { name, location } of demands) {
        const other = names.get(location.id);
        if (other)
          throw new BerthError(
            "invalid_request",
            `${file} requires ${location.id} as both ${other} and ${name}. Remove one.`,
          );
        names.set(location.id, name);
      }
      return this.toInstall(demands, file);
    });
  }

  /** A path into the agent's own skills/ is there already. */
  toInstall<Each extends Requirement>(requirements: Each[], asker: string): Each[] {
    return requirements.filter(({ name, location }) => {
      const path = resolve(this.folder, location.id);
      if (location.kind !== "path" || !isWithin(this.skillsFolder, path)) return true;
      if (basename(path) === name && existsSync(path)) return false;
      const cause = existsSync(path) ? `Call it ${basename(path)}, as its folder is called` : "There is no such folder";
      throw new BerthError(
        "failed_precondition",
        `${asker} requires ${name} from ${relative(this.folder, path)}. ${cause}.`,
      );
    });
  }
}
