import { createHash } from "node:crypto";
import type { Bundle, BundleFile, Finding } from "../bundle/bundle.ts";
import { isBundlePath, isParsedFile, parseBundle } from "../bundle/parse-bundle.ts";
import { BerthError } from "../protocol/errors.ts";
import type { BundleStore } from "../store/bundle-store.ts";

/** Far above the parser's own limit, which names a file that is too large without reading it. */
const MAX_KEPT_BYTES = 4 * 1024 * 1024;
const MAX_ALL_KEPT_BYTES = 16 * MAX_KEPT_BYTES;

export interface KeptFile {
  path: string;
  size: number;
  /** Base64. Only the files that are parsed have it. */
  content?: string;
}

export function findingText({ file, line, message }: Finding): string {
  return `${file}:${line}: ${message}`;
}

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

    const inherited = earlier ? await this.store.read<KeptFile[]>(project, earlier, "files") : [];
    const byPath = new Map(inherited.map((file) => [file.path, file]));
    for (const path of removed) byPath.delete(path);
    for (const file of supplied) byPath.set(file.path, await keep(file));
    const kept = [...byPath.values()].sort((a, b) => (a.path < b.path ? -1 : 1));

    const parsed = await parseBundle(kept.map(reopen));
    const errors = parsed.findings.filter(({ severity }) => severity === "error");
    if (errors.length > 0) throw new BerthError("invalid_request", errors.map(findingText).join("\n"));

    const digest = createHash("sha256").update(JSON.stringify(kept)).digest("hex");
    await this.store.insert(project, digest, { files: kept, parsed });
    return digest;
  }

  load(project: string, digest: string): Promise<Bundle> {
    return this.store.read(project, digest, "parsed");
  }
}

/** The agent's files of a source, in a form that can be stored until `reopen`. */
export async function keepFiles(files: readonly BundleFile[]): Promise<KeptFile[]> {
  const bytes = files.reduce((sum, file) => sum + (isKeptWhole(file) ? file.size : 0), 0);
  if (bytes > MAX_ALL_KEPT_BYTES) {
    throw new BerthError("invalid_request", "Its skills hold over 64 MB of instructions. Mount fewer of them.");
  }
  const kept: KeptFile[] = [];
  for (const file of files) kept.push(await keep(file));
  return kept;
}

function isKeptWhole({ path, size }: BundleFile): boolean {
  return isParsedFile(path) && size <= MAX_KEPT_BYTES;
}

async function keep(file: BundleFile): Promise<KeptFile> {
  const { path, size } = file;
  if (!isKeptWhole(file)) return { path, size };
  return { path, size, content: Buffer.from(await file.read()).toString("base64") };
}

export function reopen({ path, size, content = "" }: KeptFile): BundleFile {
  return { path, size, read: async () => Buffer.from(content, "base64") };
}
