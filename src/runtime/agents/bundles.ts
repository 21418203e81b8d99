import type { Bundle, BundleFile } from "../../bundle/bundle.ts";
import { refuseErrors } from "../../bundle/findings.ts";
import { isHooksFile } from "../../bundle/hooks/policy.ts";
import { readHooks } from "../../bundle/hooks/read-hooks.ts";
import { LIMITS } from "../../bundle/limits.ts";
import { INSTRUCTIONS_FILE, isBundlePath, isParsedFile, parseBundle } from "../../bundle/parse-bundle.ts";
import { asUnixText, mendScript } from "../../bundle/scripts.ts";
import type { FileHashes } from "../../bundle/summary.ts";
import { BerthError } from "../../protocol/errors.ts";
import { sha256 } from "../../protocol/sha256.ts";
import type { PinnedFile } from "../../sandbox/sandbox.ts";
import type { BundleStore } from "../../store/bundle-store.ts";

/** Far above the parser's own limit, which names a file that is too large without reading it. */
const MAX_KEPT_BYTES = 4 * 1024 * 1024;
const MAX_ALL_KEPT_BYTES = 16 * MAX_KEPT_BYTES;

export interface KeptFile extends Omit<BundleFile, "read"> {
  /** Base64. Only the files that are parsed, or that hooks may use, have it. */
  content?: string;
  sha256: string;
  /** A script that cannot run as it was saved. */
  needsMending?: true;
}

export type StoredBundle = Bundle & { hashes: FileHashes };

/**
 * An agent's files as a client supplied them. Runs read this copy and never the sandbox, so nothing that an agent
 * writes can reach its own prompt.
 */
export class Bundles {
  constructor(private readonly store: BundleStore) {}

  /** Parses and stores the agent's files among `files`, laid over those of an earlier bundle. Returns the digest. */
  async save(
    project: string,
    files: readonly BundleFile[],
    { earlier, removed = [] }: { earlier?: string; removed?: string[] } = {},
  ): Promise<string> {
    const supplied = files.filter(({ path }) => isBundlePath(path));
    if (earlier && supplied.length + removed.length === 0) return earlier;

    const inherited = earlier ? await this.files(project, earlier) : [];
    const byPath = new Map(inherited.map((file): [string, BundleFile] => [file.path, reopen(file)]));
    for (const path of removed) byPath.delete(path);
    for (const file of supplied) byPath.set(file.path, file);
    const kept = await keepFiles([...byPath.values()].sort((a, b) => (a.path < b.path ? -1 : 1)));

    const parsed = await parseBundle(kept.map(reopen));
    refuseErrors(parsed.findings);

    const hashes = Object.fromEntries(kept.map((file) => [file.path, file.sha256]));
    const digest = sha256(JSON.stringify(kept));
    await this.store.insert(project, digest, { files: kept, parsed: { ...parsed, hashes } });
    return digest;
  }

  /**
   * Takes up the instructions and skills written in a sandbox. The hooks stay those of the bundle that it ran with.
   * So does the setup script, unless AGENTS.md was changed.
   */
  async saveWritten(project: string, written: readonly BundleFile[], ranWith: string): Promise<string> {
    const { hooks, setup, hashes } = await this.load(project, ranWith);
    const paths = new Set(hooks && [hooks.file, ...hooks.fixed]);
    for (const file of setup ? written.filter(({ path }) => INSTRUCTIONS_FILE.test(path)) : []) {
      if (file.size <= MAX_KEPT_BYTES && sha256(await file.read()) === hashes[file.path]) paths.add(file.path);
    }
    const inherited = (await this.files(project, ranWith)).filter(({ path }) => paths.has(path));
    const own = written.filter(({ path }) => !isHooksFile(path)).map((file) => ({ ...file, byAgent: true }));
    return this.save(project, [...own, ...inherited.map(reopen)]);
  }

  load(project: string, digest: string): Promise<StoredBundle> {
    return this.store.read(project, digest, "parsed");
  }

  /** The files that hooks use, as they were supplied but for their encoding: a list with CRLF would match nothing. */
  async pinned(project: string, digest: string, paths: string[]): Promise<PinnedFile[]> {
    const files = paths.length > 0 ? await this.files(project, digest) : [];
    return files
      .filter(({ path }) => paths.includes(path))
      .map(({ path, content: saved = "", mode }) => {
        const content = asUnixText(Buffer.from(saved, "base64"))?.toString("base64") ?? saved;
        return { path, content, mode: mode ?? modeByContent(content) };
      });
  }

  private files(project: string, digest: string): Promise<KeptFile[]> {
    return this.store.read(project, digest, "files");
  }
}

/** The agent's files of a source, in a form that can be stored until `reopen`. */
export async function keepFiles(files: readonly BundleFile[]): Promise<KeptFile[]> {
  const parsed = files.filter(({ path, size }) => isParsedFile(path) && size <= MAX_KEPT_BYTES);
  if (parsed.reduce((sum, { size }) => sum + size, 0) > MAX_ALL_KEPT_BYTES) {
    throw new BerthError("invalid_request", "Its skills hold over 64 MB of instructions. Mount fewer of them.");
  }
  const fixed = (await readHooks(files, []))?.fixed ?? [];
  const whole = new Set([...[...parsed, ...spareFiles(files)].map(({ path }) => path), ...fixed]);
  const kept: KeptFile[] = [];
  for (const file of files) {
    const { path, size, mode, byAgent } = file;
    const known = file as Partial<KeptFile>;
    const bytes = whole.has(path) || !known.sha256 ? Buffer.from(await file.read()) : Buffer.alloc(0);
    const content = whole.has(path) ? bytes.toString("base64") : undefined;
    const needsMending = mendScript(path, bytes) && true;
    kept.push({ path, size, mode, byAgent, content, sha256: known.sha256 ?? sha256(bytes), needsMending });
  }
  return kept;
}

/** Small files that a hooks.json from another source may come to use. */
function spareFiles(files: readonly BundleFile[]): BundleFile[] {
  let bytes = 0;
  return files
    .filter((file) => /^\/\.agents\/(?!skills\/)/.test(file.path) && !file.byAgent && !("isLost" in file))
    .sort((a, b) => a.size - b.size)
    .slice(0, LIMITS.hookFiles)
    .filter(({ size }) => {
      bytes += size;
      return bytes <= LIMITS.hookFileBytes;
    });
}

/** Only local files come with a mode. */
function modeByContent(base64: string): number {
  return /^(#!|.ELF)/.test(atob(base64.slice(0, 8))) ? 0o755 : 0o644;
}

export function reopen({ content, ...file }: KeptFile): BundleFile & { isLost?: true } {
  if (content !== undefined) return { ...file, read: async () => Buffer.from(content, "base64") };
  const message = `A hook uses ${file.path}, which came in another source than hooks.json. Supply the two together.`;
  return { ...file, isLost: true, read: () => Promise.reject(new BerthError("invalid_request", message)) };
}
