import { buffer } from "node:stream/consumers";
import type { LocalEntry, LocalFile } from "../../bundle/local-file.ts";
import { fileChunks } from "../../bundle/local-files.ts";
import { withNotices } from "../../disks/notices.ts";
import { pathOfText } from "../../protocol/file-state.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { setBaseline } from "../../snapshots/baseline.ts";
import type { Draft } from "../../snapshots/draft.ts";
import { type Entry, sizeOf } from "../../snapshots/entry.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";
import type { OpenEnvironment } from "../environments/open-environment.ts";
import { attributesOf } from "../environments/uploads/stage-archive.ts";
import { isSameToGit } from "./edits.ts";
import { type Delivery, deliver, INPUTS, MANIFEST, runScript } from "./supply.ts";

const MAX_MERGED_BYTES = 8 * 1024 * 1024;
const MAX_TOLD = 20;

const MERGE = `trap 'rm ${INPUTS}-*' EXIT
git merge-file --quiet --stdout -- "$TARGET" ${INPUTS}-base ${INPUTS}-theirs >${INPUTS}-merged 2>/dev/null || exit 0
cat ${INPUTS}-merged >"$TARGET"; echo merged`;

/**
 * Takes a client's changes into an environment in which an agent has worked. The new baseline is made here, from the
 * client's own bytes, because the sandbox's git runs whatever hooks the agent has left. Resolves with the paths at which
 * the agent's work could not be merged, and was replaced.
 */
export function catchUp(
  snapshots: Snapshots,
  open: OpenEnvironment,
  { repository, baseline, head }: { repository: string; baseline: string; head: string },
  delivery: Delivery,
): Promise<string[]> {
  const keyOf = (path: string): string => pathOfText(`${repository}/${path}`);
  return snapshots.draft(baseline, async (next) => {
    const needed: Delivery = { ...delivery, changed: new Map(), removed: [] };
    const overlaps = new Map<string, [Entry | undefined, Entry | undefined]>();
    for (const path of [...delivery.removed, ...delivery.changed.keys()]) {
      const file = delivery.changed.get(path);
      const [base, ours] = [await snapshots.find(baseline, keyOf(path)), await snapshots.find(head, keyOf(path))];
      next.reuse(ours);
      const theirs = file && (await entryOf(next, file));
      await next.set(keyOf(path), theirs);
      // A new time alone, as after a stash and a pop, is no reason to undo the agent's work.
      if (base?.type !== "folder" && (isSameToGit(theirs, base) || isSameToGit(theirs, ours))) continue;
      if (!isSameToGit(ours, base)) overlaps.set(path, [base, theirs]);
      if (file) needed.changed.set(path, file);
      else needed.removed.push(path);
    }
    await next.set(keyOf(MANIFEST), await fileEntry(next, [Buffer.from(JSON.stringify(delivery.manifest))], 0o644));
    const id = await next.finish();

    const paths = [...needed.removed, ...needed.changed.keys()];
    await open.transaction(
      async (sandbox) => {
        for (const [path, sides] of overlaps) {
          if (!(await merge(snapshots, sandbox, `${repository}/${path}`, sides))) continue;
          overlaps.delete(path);
          needed.changed.delete(path);
        }
        await deliver(sandbox, repository, needed, false);
        return {};
      },
      { amend: (draft) => setBaseline(draft, id) },
    );
    const notice = `Files of ${repository} were changed outside the sandbox (${paths.length}): ${JSON.stringify(paths.slice(0, MAX_TOLD))}.`;
    if (paths.length > 0) await open.lease.copy.disk.save((state) => ({ notices: withNotices(state, notice) }));
    return [...overlaps.keys()];
  });
}

async function entryOf(draft: Draft, file: LocalFile | LocalEntry): Promise<Entry> {
  if ("source" in file) return fileEntry(draft, fileChunks(file), file.mode);
  return { type: "link", target: pathOfText(file.target ?? ""), ...attributesOf(file.mode) };
}

async function fileEntry(draft: Draft, content: Iterable<Uint8Array>, mode: number): Promise<Entry> {
  const chunks = await draft.writeAll(content);
  return { type: "file", size: sizeOf(chunks), chunks, ...attributesOf(mode) };
}

async function merge(
  snapshots: Snapshots,
  sandbox: Sandbox,
  path: string,
  [base, theirs]: (Entry | undefined)[],
): Promise<boolean> {
  if (base?.type !== "file" || theirs?.type !== "file" || (base.mode ^ theirs.mode) & 0o100) return false;
  if (Math.max(base.size, theirs.size) > MAX_MERGED_BYTES) return false;
  await sandbox.write(`${INPUTS}-base`, await buffer(snapshots.read(base)));
  await sandbox.write(`${INPUTS}-theirs`, await buffer(snapshots.read(theirs)));
  return (await runScript(sandbox, MERGE, { TARGET: path })) !== "";
}
