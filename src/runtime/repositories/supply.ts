import { json } from "node:stream/consumers";
import type { LocalEntry, LocalFile } from "../../bundle/local-file.ts";
import { BerthError } from "../../protocol/errors.ts";
import { pathOfText } from "../../protocol/file-state.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";
import { placeFiles } from "../environments/place-files.ts";
import { FILTERS } from "../sources/git-lfs.ts";

/** Where in a repository the list of what was supplied is kept. Once an agent has run, only the baseline's copy is read. */
export const MANIFEST = ".git/berth-supplied.json";
/** Scripts get their lists in files that start with this. */
export const INPUTS = "/dev/shm/berth-supply";
const TIMEOUT_MS = 3_600_000;

/** What a sandbox has been given of a working tree. Paths are relative to its top, which is the clone `.`. */
export interface Manifest {
  origin?: string;
  /** Each file's stamp changes whenever the file does. */
  files: Record<string, string>;
  clones: Record<string, KnownClone>;
}

/** What a sandbox has been given of the repository, or of a submodule. */
export interface KnownClone {
  commit?: string;
  /** The ids by full name. */
  refs: Record<string, string>;
  /** These are hashes: of the current branch, the index and the settings, and of where the history is cut off. */
  checkout: string;
  shallow: string;
}

/** What must change in a clone. The lists are input for git. */
export interface CloneUpdate {
  path: string;
  objectFormat: string;
  /** A branch's full name or a commit's id. It is empty if the checkout is to stay as the agent left it. */
  head: string;
  lists: Record<"goneRefs" | "refs" | "staged" | "skipped" | "settings", string>;
  /** New history, at its paths in the sandbox. */
  files: LocalFile[];
}

/** What brings a sandbox from one manifest to the next. */
export interface Delivery {
  manifest: Manifest;
  changed: Map<string, LocalFile | LocalEntry>;
  removed: string[];
  clones: CloneUpdate[];
}

/** A client's working tree. */
export interface WorkingTree {
  /** Tells it from other trees, for as long as it lasts. */
  origin: string;
  /** Its place in the sandbox. */
  path: string;
  /** It lasts, so a copy is worth keeping for the next environment. */
  isLasting: boolean;
  since(known: Manifest, options?: { trackedOnly: boolean }): Delivery;
  /** Whether it still has all the history that it once gave, and no other cut-off. */
  hasHistoryOf(known: Manifest): boolean;
}

const CLEAR = `mkdir -p -- "$TARGET"; cd -- "$TARGET"
xargs -0r rm -rf -- <${INPUTS}; xargs -0r dirname -z -- <${INPUTS} | xargs -0r rmdir -p -- 2>/dev/null || true; rm ${INPUTS}`;

/** An LFS file's content is in the tree already. The filters need it in the store too, to see that it is unchanged. */
const UPDATE_CLONE = `trap 'rm ${INPUTS}-*' EXIT
git init --quiet --template= --object-format="$FORMAT" -- "$TARGET"; cd -- "$TARGET"
for list in goneRefs refs; do git update-ref --no-deref --stdin <${INPUTS}-$list; done
[[ $HEAD ]] || exit 0
while read -r key value; do git config -- "$key" "$value"; done <${INPUTS}-settings
if [[ $HEAD == refs/* ]]; then git symbolic-ref HEAD "$HEAD"; else git update-ref --no-deref HEAD "$HEAD"; fi
if git rev-parse --quiet --verify HEAD >/dev/null; then git read-tree --reset HEAD; else git read-tree --empty; fi
git update-index -z --index-info <${INPUTS}-staged
git update-index -z --skip-worktree --stdin <${INPUTS}-skipped
[[ ! -f .gitmodules ]] || git submodule --quiet init 2>/dev/null || true
git ls-files -z -- ':(attr:filter=lfs)' | while IFS= read -rd '' file; do
  oid=$(git cat-file blob ":0:$file" | head -c 200 | sed -n 's/^oid sha256://p'); stored=.git/lfs/objects/\${oid:0:2}/\${oid:2:2}/$oid
  if [[ $oid && -f $file && ! -e $stored && $(sha256sum <"$file") == "$oid"* ]]; then install -D -m 644 -- "$file" "$stored"; fi
done
if [[ -d .git/lfs ]]; then git config filter.lfs.clean "$CLEAN"; git config filter.lfs.smudge "$SMUDGE"; fi
git update-index -q --refresh >/dev/null || true`;

export async function readManifest(snapshots: Snapshots, snapshot: string, repository: string): Promise<Manifest> {
  const entry = await snapshots.find(snapshot, pathOfText(`${repository}/${MANIFEST}`));
  return entry?.type === "file" ? ((await json(snapshots.read(entry))) as Manifest) : { files: {}, clones: {} };
}

/** The ids whose history a sandbox was given. */
export function tipsOf({ refs = {}, commit }: Partial<KnownClone> = {}): string[] {
  return [...new Set([...Object.values(refs), ...(commit ? [commit] : [])])];
}

/** Makes a delivery's changes in a sandbox. Only one that has had the repository before has files in the way. */
export async function deliver(sandbox: Sandbox, repository: string, delivery: Delivery, isNew: boolean): Promise<void> {
  const { manifest, changed, removed, clones } = delivery;
  if (changed.size + removed.length + clones.length === 0) return;
  if (!isNew) {
    await sandbox.write(INPUTS, [...removed, ...changed.keys()].map((path) => `${path}\0`).join(""));
    await runScript(sandbox, CLEAR, { TARGET: repository });
  }
  const list = { path: `${repository}/${MANIFEST}`, content: Buffer.from(JSON.stringify(manifest)) };
  const history = clones.flatMap(({ files }) => files);
  await placeFiles(sandbox, [...changed.values(), ...history, { ...list, mode: 0o644, modifiedMs: Date.now() }]);
  for (const { path, objectFormat: FORMAT, head: HEAD, lists } of clones) {
    for (const [name, list] of Object.entries(lists)) await sandbox.write(`${INPUTS}-${name}`, list);
    await runScript(sandbox, UPDATE_CLONE, { TARGET: `${repository}/${path}`, FORMAT, HEAD, ...FILTERS });
  }
}

/** Runs a script that works on the repository `TARGET`, and gives what it prints. */
export async function runScript(sandbox: Sandbox, script: string, env: Record<string, string>): Promise<string> {
  const command = { argv: ["bash", "-ec", script], env, timeoutMs: TIMEOUT_MS, maxOutputBytes: 4000, isUnseen: true };
  const { exitCode, stdout, stderr } = await sandbox.exec(command);
  if (exitCode === 0) return stdout;
  throw new BerthError("failed_precondition", `Git failed in the sandbox's ${env.TARGET}: ${stderr.trim()}`);
}
