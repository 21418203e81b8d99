import { existsSync } from "node:fs";
import { resolve } from "node:path";
import semver from "semver";
import { LOCK_NAME, type LockedSkill } from "../bundle/lockfile.ts";
import { BerthError, hasCode } from "../protocol/errors.ts";
import { Cache, type CacheOptions } from "./cache.ts";
import { contentHash } from "./content-hash.ts";
import { gitSource } from "./git/git-source.ts";
import { Remote } from "./git/remote.ts";
import { pathSource } from "./path-source.ts";
import type { Project } from "./project.ts";
import { type Location, type Requirement, releaseText } from "./requirement.ts";
import type { Candidate, Catalogue } from "./resolve.ts";
import { SkillFiles } from "./skill-files.ts";
import type { PackageSource, Release } from "./source.ts";

export interface Choice extends Candidate {
  skill: SkillFiles;
  /** Its entry, if it came from the lock. */
  entry?: LockedSkill;
}

/** The lock, the cache and the servers, as one catalogue for the resolver. Close it when done. */
export class Sources implements Catalogue<Choice> {
  /** The entries that the resolver keeps where it can. */
  preferred: LockedSkill[];
  /** Off, a local skill is taken as locked, whatever its folder holds now. */
  readsFolders = true;
  readonly cache: Cache;
  private readonly remotes = new Map<string, Remote>();
  private readonly answers = new Map<string, Promise<unknown>>();

  constructor(
    private readonly project: Project,
    options: CacheOptions,
  ) {
    this.cache = new Cache(options);
    this.preferred = project.locked;
  }

  async locked(requirement: Requirement, ranges: string[]): Promise<Choice[]> {
    if (this.isLiveFolder(requirement.location)) return [];
    // After a merge there may be two.
    const entries = this.preferred
      .filter(({ source }) => source === requirement.location.id)
      .filter(({ version = "" }) => ranges.every((range) => semver.satisfies(version, range)))
      .sort((a, b) => semver.rcompare(semver.valid(a.version) ?? "0.0.0", semver.valid(b.version) ?? "0.0.0"));
    const choices: Choice[] = [];
    for (const entry of entries) {
      const skill = await this.lockedFiles(entry, requirement.location);
      choices.push({ ...this.choice(requirement, { ...entry, pin: entry.pin ?? entry.hash }, skill), entry });
    }
    return choices;
  }

  versions({ location }: Requirement): Promise<string[]> {
    return this.once(["versions", location.id], async () => (await this.source(location)).versions());
  }

  release(requirement: Requirement, version?: string): Promise<Choice | undefined> {
    return this.at(requirement, version).catch((error: unknown) => {
      if (hasCode(error, "not_found") && requirement.location.kind === "git" && version) return undefined;
      throw error;
    });
  }

  at(requirement: Requirement, ref: string | undefined): Promise<Choice> {
    const { id } = requirement.location;
    return this.once(["at", id, ref], async () => {
      const source = await this.source(requirement.location);
      const release = await source.release(ref);
      return this.choice(requirement, release, new SkillFiles(id, await source.files(release.pin)));
    });
  }

  /** By content, so that two skills of one repository can share a third that did not change between their commits. */
  async isAt(choice: Choice, requirement: Requirement, ref: string): Promise<boolean> {
    if (choice.pin === ref || choice.entry?.refs?.includes(ref)) return true;
    const other = await this.at(requirement, ref);
    const hashOf = ({ skill }: Choice): string => contentHash(skill.named(requirement.name));
    return other.pin === choice.pin || hashOf(other) === hashOf(choice);
  }

  /** From the folder, the cache or the source, whichever first has the locked hash. */
  lockedFiles(entry: LockedSkill, location: Location): Promise<SkillFiles> {
    const { name, source, hash, pin = "" } = entry;
    return this.once(["locked", source, hash], async () => {
      const installed = this.project.installed(name);
      const atHand = installed?.hash === hash ? installed.files : this.cache.files(hash);
      if (atHand) return new SkillFiles(source, atHand);
      if (!pin && location.kind !== "path") throw mismatch(entry, "has no pin");
      const skill = new SkillFiles(source, await (await this.source(location)).files(pin));
      if (contentHash(skill.named(name)) === hash) return skill;
      throw mismatch(entry, `has the hash ${hash}, but ${source} gave other content`);
    });
  }

  /** A local skill is read afresh each time. One that is gone, as beside a pulled agent, stays as locked. */
  isLiveFolder({ kind, id }: Location): boolean {
    return this.readsFolders && kind === "path" && existsSync(resolve(this.project.folder, id));
  }

  close(): void {
    for (const remote of this.remotes.values()) remote.close();
  }

  private choice({ name, location }: Requirement, { pin, version }: Release, skill: SkillFiles): Choice {
    const label = `${name} ${releaseText({ pin, version })}`;
    return {
      pin,
      version,
      skill,
      requires: this.project.toInstall(skill.requirements({ label, location, pin }), label),
    };
  }

  private source(location: Location): Promise<PackageSource> {
    return this.once(["source", location.id], async () => {
      if (location.kind === "git") {
        const remote = this.remotes.get(location.url) ?? new Remote(location.url, location.repository);
        this.remotes.set(location.url, remote);
        return this.cache.around(gitSource(location.id, remote, location.folder));
      }
      if (location.kind === "path") return pathSource(this.project.folder, location.id);
      return this.cache.around((await import("./oci/oci-source.ts")).ociSource(location.id));
    });
  }

  private once<T>(parts: unknown[], work: () => Promise<T>): Promise<T> {
    const key = JSON.stringify(parts);
    if (!this.answers.has(key)) this.answers.set(key, work());
    return this.answers.get(key) as Promise<T>;
  }
}

function mismatch(entry: LockedSkill, cause: string): BerthError {
  const fix = `Nothing was changed. Find out why; \`berth update ${entry.name}\` then locks what is there now.`;
  return new BerthError("failed_precondition", `In ${LOCK_NAME}, ${entry.name} ${releaseText(entry)} ${cause}. ${fix}`);
}
