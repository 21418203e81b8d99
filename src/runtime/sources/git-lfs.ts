import { createHash } from "node:crypto";
import { posix } from "node:path";
import { json } from "node:stream/consumers";
import * as z from "zod";
import { messageOf } from "../../protocol/errors.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { copyObjects } from "./bucket-copy.ts";
import { runGit } from "./git.ts";
import type { Clone } from "./git-submodules.ts";
import { DOWNLOAD_TIMEOUT_MS, LOOKUP_TIMEOUT_MS, PartFailure } from "./remote-source.ts";
import { quoted } from "./target.ts";

export const MAX_LFS_FILES = 10_000;
export const MAX_LFS_BYTES = 2 * 1024 ** 3;
/** Hosts take at least this many objects in one request. */
const BATCH = 100;
const MAX_ANSWER_BYTES = 4 * 1024 * 1024;
const MEDIA_TYPE = "application/vnd.git-lfs+json";

interface Pointer {
  /** The file's path in the sandbox. */
  name: string;
  oid: string;
  size: number;
}

const AnswerSchema = z.object({
  objects: z.array(
    z.object({
      oid: z.string(),
      actions: z
        .object({ download: z.object({ href: z.url(), header: z.record(z.string(), z.string()).nullish() }).nullish() })
        .nullish(),
      error: z.object({ message: z.string() }).nullish(),
    }),
  ),
});
type Offer = z.infer<typeof AnswerSchema>["objects"][number];

/** Prints each line of each pointer behind the file's name and a NUL. No match is no failure. */
const LIST = `git -C "$TARGET" grep --cached -z --text -E '^(version https://git-lfs|oid sha256:|size [0-9])' \
  -- ':(attr:filter=lfs)' || [[ $? == 1 ]]`;

/**
 * The sandbox may lack git-lfs, and without a filter git would call each file modified. These two swap a stored object
 * with its pointer, and pass all other content as it is.
 */
const filter = (oid: string, ifStored: string): string =>
  `t=$(mktemp); cat >"$t"; o=$(${oid} <"$t" | cut -c-64); ` +
  `f=$(git rev-parse --git-common-dir)/lfs/objects/$(echo $o | cut -c1-2)/$(echo $o | cut -c3-4)/$o; ` +
  `if [ -f "$f" ]; then ${ifStored}; else cat "$t"; fi; s=$?; rm "$t"; exit $s`;
export const FILTERS = {
  CLEAN: filter(
    "sha256sum",
    `echo version https://git-lfs.github.com/spec/v1; echo oid sha256:$o; echo size $(wc -c <"$t")`,
  ),
  SMUDGE: filter("sed -n 's/^oid sha256://p'", 'cat "$f"'),
};
const CHECK_OUT = `cd -- "$TARGET"
git ls-files -z -- ':(attr:filter=lfs)' | xargs -0 rm -f -- 2>/dev/null || true
git config filter.lfs.clean "$CLEAN"
git config filter.lfs.smudge "$SMUDGE"
git config filter.lfs.required true
git checkout --quiet -- ':(attr:filter=lfs)'`;

/** Replaces the pointers in the clones with their content, which the host fetches. Returns the bytes that this adds. */
export async function fetchLfsFiles(sandbox: Sandbox, clones: Clone[]): Promise<number> {
  const all: Pointer[] = [];
  for (const clone of clones) {
    const listing = await runGit(sandbox, LIST, { TARGET: clone.target });
    const pointers = pointersIn(listing, clone.target);
    if (pointers.length === 0) continue;
    for (const pointer of pointers) all.push(pointer);
    if (all.length > MAX_LFS_FILES || bytesOf(all) > MAX_LFS_BYTES) {
      throw failure(all, `they are over the limit of ${MAX_LFS_FILES} files and ${MAX_LFS_BYTES / 1024 ** 3} GB`);
    }
    const server = await serverOf(sandbox, clone);
    const objects = [...new Map(pointers.map((pointer) => [pointer.oid, pointer])).values()];
    for (let start = 0; start < objects.length; start += BATCH) {
      await fetchBatch(sandbox, clone, server, objects.slice(start, start + BATCH));
    }
    await runGit(sandbox, CHECK_OUT, { TARGET: clone.target, ...FILTERS }, DOWNLOAD_TIMEOUT_MS);
  }
  // As with git-lfs, each file is also in the clone's store.
  return 2 * bytesOf(all);
}

function pointersIn(listing: string, target: string): Pointer[] {
  const lines = new Map<string, string>();
  for (const [, path = "", line] of listing.matchAll(/([^\0]+)\0([^\n]*\n)/gy))
    lines.set(path, (lines.get(path) ?? "") + line);
  return [...lines].flatMap(([path, text]) => {
    const [, oid, size] = /^version .*\r?\noid sha256:([0-9a-f]{64})\r?\nsize (\d+)\r?\n$/.exec(text) ?? [];
    return oid ? [{ name: posix.join(target, path), oid, size: Number(size) }] : [];
  });
}

async function serverOf(sandbox: Sandbox, { url, target }: Clone): Promise<string> {
  const script = 'git -C "$TARGET" config --blob HEAD:.lfsconfig lfs.url 2>/dev/null || true';
  const named = (await runGit(sandbox, script, { TARGET: target })).trim().replace(/\/$/, "");
  return named || url.href.replace(/(\.git)?\/?$/, ".git/info/lfs");
}

async function fetchBatch(sandbox: Sandbox, clone: Clone, server: string, pointers: Pointer[]): Promise<void> {
  const offers = await askServer(clone, server, pointers).catch((error) => Promise.reject(failure(pointers, error)));
  const missing = pointers.filter(({ oid }) => !offers.get(oid)?.actions?.download);
  if (missing[0])
    throw failure(missing, quoted(offers.get(missing[0].oid)?.error?.message ?? "The host does not have them"));

  let failed: PartFailure | undefined;
  async function* content(pointer: Pointer, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const { href = "", header } = offers.get(pointer.oid)?.actions?.download ?? {};
    const hash = createHash("sha256");
    try {
      for await (const chunk of bodyOf(clone, href, { headers: header ?? {}, signal }, pointer.size)) {
        hash.update(chunk);
        yield chunk;
      }
      if (hash.digest("hex") !== pointer.oid) throw new Error("the host sent other content");
    } catch (error) {
      failed ??= failure([pointer], error);
      throw error;
    }
  }
  const files = pointers.map((pointer) => {
    const { oid } = pointer;
    return { ...pointer, path: `${oid.slice(0, 2)}/${oid.slice(2, 4)}/${oid}`, updated: new Date() };
  });
  const store = `${clone.target}/.git/lfs/objects`;
  await copyObjects({ read: async (file, signal) => content(file, signal) }, files, sandbox, store).catch((error) =>
    Promise.reject(failed ?? error),
  );
}

async function askServer(clone: Clone, server: string, pointers: Pointer[]): Promise<Map<string, Offer>> {
  const request = {
    method: "POST",
    headers: { accept: MEDIA_TYPE, "content-type": MEDIA_TYPE },
    body: JSON.stringify({ operation: "download", objects: pointers.map(({ oid, size }) => ({ oid, size })) }),
    signal: AbortSignal.timeout(LOOKUP_TIMEOUT_MS),
  };
  const answer = await json(bodyOf(clone, `${server}/objects/batch`, request, MAX_ANSWER_BYTES));
  const { data } = AnswerSchema.safeParse(answer);
  if (!data) throw new Error("the answer is not that of a Git LFS server");
  return new Map(data.objects.map((offer) => [offer.oid, offer]));
}

async function* bodyOf(
  { fetch, url }: Clone,
  href: string,
  init: RequestInit,
  maxBytes: number,
): AsyncGenerator<Uint8Array> {
  if (!["https:", url.protocol].includes(new URL(href).protocol)) throw new Error("their address is not an HTTPS URL");
  const response = await fetch(href, init);
  if (!response.ok) {
    await response.body?.cancel();
    throw new Error(`${new URL(href).hostname} answered ${response.status}`);
  }
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new Error("the host sent too much");
    yield chunk;
  }
}

function bytesOf(pointers: Pointer[]): number {
  return pointers.reduce((sum, { size }) => sum + size, 0);
}

function failure(pointers: Pointer[], cause: unknown): PartFailure {
  const names = pointers.slice(0, 5).map(({ name }) => quoted(name));
  const more = pointers.length > names.length ? ` and ${pointers.length - names.length} more` : "";
  const fix = 'To get their pointers instead, set "lfs": false';
  return new PartFailure(`its Git LFS files ${names.join(", ")}${more}`, messageOf(cause), fix);
}
