import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { BerthError, messageOf, unlessThrown } from "../protocol/errors.ts";
import { sha256 } from "../protocol/sha256.ts";
import { CONTENT_HASH, contentHash } from "./content-hash.ts";
import type { PackageFile, PackageSource } from "./source.ts";

export interface CacheOptions {
  cacheDir: string;
  /** Asks no server. */
  offline?: boolean;
  warn?(message: string): void;
}

type Header = { path: string; executable: boolean; size: number }[];

/** Packages by content hash, and what their sources last answered. Any number of commands may share it. */
export class Cache {
  constructor(private readonly options: CacheOptions) {}

  /** Hashed on every read. An entry that does not match is deleted. */
  files(hash: string): PackageFile[] | undefined {
    const path = this.packagePath(hash);
    const bytes = readIfThere(path);
    if (!bytes) return undefined;
    const files = unpack(bytes);
    if (files && contentHash(files) === hash) return files;
    this.options.warn?.(`The cache entry ${path} does not match its hash, and was discarded.`);
    rmSync(path, { force: true });
    return undefined;
  }

  /** Packages come from the cache when they can. Versions and tags change, so only `offline` takes those from it. */
  around(source: PackageSource): PackageSource {
    const { id } = source;
    return {
      id,
      versions: () => this.answer([id, "versions"], `The list of versions of ${id}`, () => source.versions()),
      release: (ref) => this.answer([id, "release", ref], `${id}#${ref ?? "HEAD"}`, () => source.release(ref)),
      files: async (pin) => {
        const note = this.notePath([id, "files", pin]);
        const hash = readIfThere(note)?.toString() ?? "";
        const cached = CONTENT_HASH.test(hash) ? this.files(hash) : undefined;
        if (cached) return cached;
        if (this.options.offline) throw notCached(`${id} at ${pin}`);
        const files = await source.files(pin);
        const fetched = contentHash(files);
        this.write(this.packagePath(fetched), pack(files));
        this.write(note, fetched);
        return files;
      },
    };
  }

  private async answer<T>(key: unknown[], subject: string, ask: () => Promise<T>): Promise<T> {
    const path = this.notePath(key);
    const last = readIfThere(path)?.toString();
    if (this.options.offline) {
      try {
        return JSON.parse(last ?? "");
      } catch {
        throw notCached(subject);
      }
    }
    const answer = await ask();
    if (JSON.stringify(answer) !== last) this.write(path, JSON.stringify(answer));
    return answer;
  }

  private packagePath(hash: string): string {
    return join(this.options.cacheDir, "packages", hash.replace("sha256:", ""));
  }

  private notePath(key: unknown[]): string {
    return join(this.options.cacheDir, "sources", sha256(JSON.stringify(key)));
  }

  private write(path: string, content: Uint8Array | string): void {
    const temporary = `${path}.${randomUUID()}`;
    try {
      // Skills from private repositories are kept here.
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      writeFileSync(temporary, content);
      renameSync(temporary, path);
    } catch (cause) {
      const message = `Cannot write to the cache (${messageOf(cause)}). Set BERTH_CACHE_DIR to a folder that you own.`;
      throw new BerthError("failed_precondition", message, { cause });
    }
  }
}

/** One line of JSON, then the files' bytes. */
function pack(files: PackageFile[]): Buffer {
  const header: Header = files.map(({ path, executable, content }) => ({ path, executable, size: content.length }));
  return Buffer.concat([Buffer.from(`${JSON.stringify(header)}\n`), ...files.map(({ content }) => content)]);
}

function unpack(bytes: Buffer): PackageFile[] | undefined {
  let offset = bytes.indexOf("\n") + 1;
  try {
    const files = (JSON.parse(bytes.toString("utf8", 0, offset)) as Header).map(({ path, executable, size }) => {
      offset += size;
      return { path: String(path), executable, content: bytes.subarray(offset - size, offset) };
    });
    return offset === bytes.length ? files : undefined;
  } catch {
    return undefined;
  }
}

function readIfThere(path: string): Buffer | undefined {
  return unlessThrown(() => readFileSync(path));
}

function notCached(subject: string): BerthError {
  return new BerthError("failed_precondition", `${subject} is not in the cache. Run this once without --offline.`);
}
