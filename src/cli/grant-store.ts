import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Ask } from "../packages/oci/asks.ts";
import { BerthError, messageOf } from "../protocol/errors.ts";
import { sha256 } from "../protocol/sha256.ts";
import { DataFolder } from "../runtime/data/data-folder.ts";

export interface Grant extends Ask {
  /** A folder's real path, or a fetched agent's reference with its digest. */
  folder: string;
}

/** The grants that were given at a terminal. They lie in the data folder, where no agent's folder can add to them. */
export class GrantStore {
  private readonly path: string;

  constructor(private readonly dataDir: string) {
    this.path = join(dataDir, "grants");
  }

  /** A grant holds for the use that the user was shown, so a value that would go elsewhere is asked for again. */
  has(grant: Grant): boolean {
    return existsSync(this.fileOf(grant));
  }

  async add(grant: Grant): Promise<void> {
    await DataFolder.open(this.dataDir);
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    const staged = join(this.path, `${process.pid}.tmp`);
    writeFileSync(staged, JSON.stringify(grant), { flush: true });
    renameSync(staged, this.fileOf(grant));
  }

  remove(grant: Grant): void {
    rmSync(this.fileOf(grant), { force: true });
  }

  list(): Grant[] {
    try {
      const names = existsSync(this.path) ? readdirSync(this.path).filter((name) => name.endsWith(".json")) : [];
      return names.map((name) => JSON.parse(readFileSync(join(this.path, name), "utf8")));
    } catch (cause) {
      const message = `Cannot read the grants (${messageOf(cause)}). Delete ${this.path} to withdraw them all.`;
      throw new BerthError("failed_precondition", message, { cause });
    }
  }

  private fileOf({ folder, kind, name, use }: Grant): string {
    return join(this.path, `${sha256(JSON.stringify([folder, kind, name, use]))}.json`);
  }
}
