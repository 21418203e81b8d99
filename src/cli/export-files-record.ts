import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "../protocol/sha256.ts";
import { DataFolder } from "../runtime/data/data-folder.ts";

/** What Berth has saved from one environment, so that it can tell its own earlier output from the user's files. */
export class ExportRecord {
  private readonly folder: string;

  constructor(
    private readonly dataDir: string,
    environment: string,
  ) {
    this.folder = join(DataFolder.at(dataDir).secrets, "exports", sha256(environment.replace(/^environments\//, "")));
  }

  /** Fingerprints by path. Without a readable record, nothing counts as Berth's own, which is the safe answer. */
  read(output: string): Promise<Map<string, string>> {
    return readFile(join(this.folder, sha256(output)), "utf8")
      .then((text) => new Map<string, string>(JSON.parse(text)))
      .catch(() => new Map());
  }

  async write(output: string, saved: Map<string, string>): Promise<void> {
    await DataFolder.open(this.dataDir);
    await mkdir(this.folder, { recursive: true });
    await writeFile(join(this.folder, sha256(output)), JSON.stringify([...saved]), { flush: true });
  }

  remove(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }
}
