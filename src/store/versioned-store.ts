import { BerthError } from "../protocol/errors.ts";
import type { DocumentStore } from "./document-store.ts";

export interface Versioned {
  /** Versions count from 1. */
  version: number;
  savedAt: number;
}

/** Keeps earlier versions in a separate table, so that using the newest reads one row. */
export class VersionedStore<Content> {
  constructor(
    readonly newest: DocumentStore<Content & Versioned>,
    private readonly earlier: DocumentStore<Content & Versioned>,
  ) {}

  /** Returns undefined if the id is taken. */
  async insert(project: string, id: string, content: Content): Promise<(Content & Versioned) | undefined> {
    const first = { ...content, version: 1, savedAt: Date.now() };
    return (await this.newest.insert(project, id, first)) ? first : undefined;
  }

  async find(project: string, id: string, version?: number): Promise<(Content & Versioned) | undefined> {
    const newest = await this.newest.find(project, id);
    if (!newest || version === undefined || version === newest.version) return newest;
    return version < newest.version ? this.earlier.find(project, `${id}@${version}`) : undefined;
  }

  /** Lists the newest first. */
  async history(project: string, id: string): Promise<(Content & Versioned)[]> {
    const versions: (Content & Versioned)[] = [];
    for (let next = await this.newest.find(project, id); next; ) {
      versions.push(next);
      next = await this.earlier.find(project, `${id}@${next.version - 1}`);
    }
    return versions;
  }

  /** Rejects if `current` is no longer the newest. */
  async supersede(
    project: string,
    id: string,
    current: Content & Versioned,
    content: Content,
  ): Promise<Content & Versioned> {
    const conflict = new BerthError("aborted", `"${id}" was changed by another request. Try again.`);
    const key = `${id}@${current.version}`;
    // A writer that then lost the race, or died, may have left a row.
    if (!(await this.earlier.insert(project, key, current))) await this.earlier.update(project, key, () => current);
    const next = await this.newest.update(project, id, ({ version, savedAt }) => {
      if (version !== current.version || savedAt !== current.savedAt) throw conflict;
      return { ...content, version: version + 1, savedAt: Date.now() };
    });
    if (next) return next;
    throw conflict;
  }

  async forget(project: string, id: string, version: number): Promise<void> {
    await this.earlier.delete(project, `${id}@${version}`);
  }

  /** Returns the versions that were deleted. */
  async delete(project: string, id: string): Promise<(Content & Versioned)[]> {
    const versions = await this.history(project, id);
    for (const { version } of versions.toReversed()) await this.forget(project, id, version);
    await this.newest.delete(project, id);
    return versions;
  }
}
