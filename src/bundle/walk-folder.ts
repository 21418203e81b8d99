import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import { BerthError, messageOf } from "../protocol/errors.ts";
import type { Finding } from "./bundle.ts";
import { holdsCredential, isCredentialPath } from "./credential-files.ts";
import { error, warning } from "./findings.ts";
import { IgnoreRules, namesBetween } from "./git-ignore.ts";
import { PULLED_LIST, TrackedFiles } from "./git-tracked.ts";
import { LIMITS } from "./limits.ts";
import { asProgram, isWithin, type LocalEntry, type LocalFile, localFile, startOf } from "./local-file.ts";

export interface WalkOptions {
  /** The real path of the folder to list. */
  folder: string;
  /** The real path of the folder that links may not leave. */
  project: string;
  /** Real paths that are left out, whatever they are reached by. */
  excluded: string[];
  /** If given, the only entries of the folder that are listed. Links may still lead to the others. */
  only?: string[];
  /** Whether `skills/` holds skills, which are kept even when git ignores them. */
  hasSkills: boolean;
  /** The names of the locked skills. Their lock says which files they have, so git's rules do not. */
  installed?: Set<string>;
  /** The folder is something to work on, not an agent or a skill, so its links, folders and modes stay as they are. */
  isInput?: boolean;
  /** The real paths of files that the user gave by name, which are never left out. */
  named?: string[];
}

type Reason = "ignored" | "credential" | "git" | "special";

export interface LeftOutInput {
  /** That of a folder ends in `/`, and stands for all that the folder holds. */
  path: string;
  reason: Reason;
}

/** Every `path` and `file` is relative to the walked folder. */
export interface Walk {
  files: LocalFile[];
  /** The links and folders of an input. */
  entries: LocalEntry[];
  leftOut: LeftOutInput[];
  findings: Finding[];
  ignoredAtTop: string[];
}

interface Place {
  real: string;
  path: string;
  rules: IgnoreRules;
  parents: string[];
  /** Under `skills/`, but not yet inside a skill. */
  seeksSkills: boolean;
  /** Entered only to look for skills, or for the files in it that git tracks. */
  isIgnored: boolean;
  isInstalled?: boolean;
  /** A folder of credentials, entered only for the files in it that git tracks. */
  isSecret?: boolean;
}

export const PRIVATE_NAME = /^\.env|^\.git$/i;
/** Left in an installed skill by Berth, a file manager or Python. They are neither hashed nor mounted. */
export const INSTALL_MARKER = ".berth-installed";
export const STRAY_NAMES = [INSTALL_MARKER, ".DS_Store", "Thumbs.db", "__pycache__"];

const WARNINGS: Partial<Record<Reason, string>> = {
  credential: "This looks like a credential, and was left out. List it in .gitignore or, to keep it, git add it.",
  special: "This is not a regular file, and was left out.",
};

/** Lists what may enter a sandbox: all that git tracks, and whatever else is neither ignored nor a credential. */
export function walkFolder(options: WalkOptions): Walk {
  return new Walker(options).walk();
}

/** A folder that the user named is not emptied because it is ignored whole. */
function rulesOfChosenFolder(folder: string, rules = IgnoreRules.around(folder), tracked?: TrackedFiles): IgnoreRules {
  const entries = readdirSync(folder, { withFileTypes: true }).filter((entry) => !entry.name.startsWith("."));
  const keepsAny = entries.some(
    (entry) => !rules.ignores(entry.name, entry.isDirectory()) || tracked?.has(join(folder, entry.name)),
  );
  return keepsAny ? rules : rules.withoutCatchAlls();
}

/** The chosen folder has its own rules already. */
function withOwnRules(inherited: IgnoreRules, { path }: Place, names: string[]): IgnoreRules {
  if (path === "") return inherited;
  return (names.includes(".git") ? inherited.withOwnExcludes() : inherited).withOwnFile();
}

class Walker {
  private readonly result: Walk = { files: [], entries: [], leftOut: [], findings: [], ignoredAtTop: [] };
  private readonly tracked = new TrackedFiles();
  private entries = 0;

  constructor(private readonly options: WalkOptions) {}

  walk(): Walk {
    const { folder, isInput } = this.options;
    const rules = isInput
      ? rulesOfChosenFolder(folder, IgnoreRules.around(folder, { personal: true }).withOwnFile(), this.tracked)
      : rulesOfChosenFolder(folder).withOwnFile();
    this.list({ real: folder, path: "", rules, parents: [], seeksSkills: false, isIgnored: false });
    for (const [top, cause] of this.tracked.failures) {
      const message = `Git could not say what it tracks in ${top} (${cause}), so every file there counts as untracked.`;
      this.result.findings.push(warning(".", 1, message));
    }
    return this.result;
  }

  private list(place: Place): void {
    const names = ((place.path === "" && this.options.only) || readdirSync(place.real)).toSorted();
    this.entries += names.length;
    if (this.entries > LIMITS.folderEntries || place.parents.length > LIMITS.folderDepth) {
      throw new BerthError(
        "payload_too_large",
        `${this.options.folder} has more than ${LIMITS.folderEntries} entries or ${LIMITS.folderDepth} levels ` +
          `(reached in ${place.path || "."}). List what is not needed in .gitignore.`,
      );
    }
    const skillFile = place.seeksSkills ? names.find((name) => name.toLowerCase() === "skill.md") : undefined;
    const inherited = skillFile && place.rules.ignores(skillFile, false) ? place.rules.withoutCatchAlls() : place.rules;
    const isInstalled = place.isInstalled || this.options.installed?.has(/^skills\/(.*)/i.exec(place.path)?.[1] ?? "");
    const here = {
      ...place,
      isInstalled,
      rules: isInstalled ? IgnoreRules.only(place.real, STRAY_NAMES) : withOwnRules(inherited, place, names),
      ...(skillFile && { seeksSkills: false, isIgnored: false }),
    };

    for (const name of names) {
      const path = posix.join(place.path, name);
      try {
        const reason = this.visit(here, name, name === skillFile);
        if (reason) this.leaveOut(path, join(place.real, name), reason);
      } catch (cause) {
        if (cause instanceof BerthError) throw cause;
        const message = `This cannot be read (${messageOf(cause)}). Make it readable, or list it in .gitignore.`;
        this.result.findings.push(error(path, 1, message));
      }
    }
  }

  /** Takes an entry, or returns the reason to leave it out. */
  private visit(place: Place, name: string, isSkillFile: boolean): Reason | undefined {
    const { excluded, hasSkills, isInput } = this.options;
    const path = posix.join(place.path, name);
    const entry = join(place.real, name);
    if (excluded.includes(entry)) return isInput ? "credential" : undefined;
    if (name === PULLED_LIST && !isInput) return undefined;
    if (name.toLowerCase() === ".git") return "git";
    // The digest of an agent or a skill has never covered a `.env.example`, tracked or not.
    if (PRIVATE_NAME.test(name) && !isInput && !(hasSkills && /^workspace\//i.test(path))) return "credential";

    const own = lstatSync(entry);
    const isFollowed = own.isSymbolicLink() && !isInput;
    const isFolder = isFollowed ? existsSync(entry) && statSync(entry).isDirectory() : own.isDirectory();
    const isSkillsRoot = hasSkills && path.toLowerCase() === "skills";
    const seeksSkills = isFolder && (isSkillsRoot || (place.seeksSkills && name !== "node_modules"));
    const staysIfIgnored = seeksSkills || isSkillFile;
    const isIgnored = place.isIgnored || place.rules.ignores(name, isFolder);
    if (isIgnored && !staysIfIgnored && (place.isInstalled || !this.isWanted(entry))) {
      if (place.path === "") this.result.ignoredAtTop.push(name);
      return "ignored";
    }

    const target = isFollowed
      ? this.follow(entry, place, isFolder, staysIfIgnored)
      : { real: entry, rules: place.rules, isIgnored: false };
    if (typeof target === "string") {
      this.result.findings.push(warning(path, 1, `The link to ${readlinkSync(entry)} was left out: ${target}`));
      return;
    }
    const stats = isFollowed ? statSync(target.real) : own;
    const isSecret = place.isSecret || isCredentialPath(target.real);
    const start = stats.isFile() && !isSecret ? startOf(target.real) : "";
    if ((isSecret || holdsCredential(name, start)) && !place.isInstalled && !this.isWanted(target.real)) {
      return "credential";
    }

    const file = localFile(path, target.real, stats);
    const { mode, modifiedMs } = file;
    if (stats.isFile()) this.result.files.push(isInput ? file : asProgram(file, start));
    else if (stats.isSymbolicLink()) this.result.entries.push({ path, mode, modifiedMs, target: readlinkSync(entry) });
    else if (!isFolder) return "special";
    else {
      if (isInput) this.result.entries.push({ path, mode, modifiedMs });
      this.list({
        ...place,
        real: target.real,
        path,
        rules: target.rules.enter(basename(target.real)),
        parents: [...place.parents, place.real],
        seeksSkills,
        isIgnored: isIgnored || target.isIgnored,
        isSecret,
      });
    }
  }

  /** An input's omissions are summed up by its caller. In an agent or a skill, those that may surprise are findings. */
  private leaveOut(path: string, entry: string, reason: Reason): void {
    this.result.leftOut.push({ path: lstatSync(entry).isDirectory() ? `${path}/` : path, reason });
    const message = WARNINGS[reason];
    if (message && !this.options.isInput && !PRIVATE_NAME.test(basename(path))) {
      this.result.findings.push(warning(path, 1, message));
    }
  }

  private isWanted(real: string): boolean {
    return this.options.named?.includes(real) || this.tracked.has(real);
  }

  /** A link's target and the rules of the folder that holds it, or the reason not to follow it. */
  private follow(
    link: string,
    place: Place,
    isFolder: boolean,
    staysIfIgnored: boolean,
  ): { real: string; rules: IgnoreRules; isIgnored: boolean } | string {
    const { project, excluded } = this.options;
    if (!existsSync(link)) return "it dangles or loops. Mend or remove it.";
    const real = realpathSync(link);
    if (!isWithin(project, real)) return "it leaves the project. Copy the target in.";
    if ([...place.parents, place.real].some((parent) => isWithin(real, parent))) return "it makes a cycle. Remove it.";
    const names = namesBetween(project, real);
    if (names.some((name) => PRIVATE_NAME.test(name)) || excluded.some((path) => isWithin(path, real))) {
      return "its target is never mounted. Remove it.";
    }

    let rules = rulesOfChosenFolder(project).withOwnFile();
    let folder = project;
    let isIgnored = false;
    for (const name of namesBetween(project, dirname(real))) {
      isIgnored ||= rules.ignores(name, true);
      folder = join(folder, name);
      const isChosen = folder === this.options.folder;
      if (isChosen) isIgnored = false;
      rules = (isChosen ? rulesOfChosenFolder(folder) : rules.enter(name)).withOwnFile();
    }
    isIgnored ||= rules.ignores(basename(real), isFolder);
    const stays = staysIfIgnored && (isFolder || basename(real).toLowerCase() === "skill.md");
    if (isIgnored && !stays && !this.isWanted(real))
      return "git ignores its target. Copy the target in if the agent may see it.";
    return { real, rules, isIgnored };
  }
}
