import type { Readable } from "node:stream";
import { BerthError } from "../../protocol/errors.ts";
import { bytesOfPath } from "../../protocol/file-state.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Edit } from "./edits.ts";
import { type KnownClone, runScript, tipsOf } from "./supply.ts";

const FILES = "/tmp/berth-commits";

/** An index of its own keeps out whatever else was staged, such as the user's own work. */
const PACK = `cd -- "$TARGET"; [[ -d .git ]] || { echo "the agent has removed its .git." >&2; exit 1; }
export GIT_INDEX_FILE=${FILES}/index
tip=$(git rev-parse --quiet --verify HEAD) || true
git read-tree "\${tip:---empty}"; before=$(git write-tree)
git update-index -z --add --remove --replace --stdin <${FILES}/paths; tree=$(git write-tree)
[[ $tree == "$before" ]] || tip=$(git -c user.name="Berth agent" -c user.email=agent@berth.invalid commit-tree \${tip:+-p "$tip"} -m "$MESSAGE" "$tree")
{ echo $tip; cat ${FILES}/known; } | git pack-objects --quiet --revs --stdout >${FILES}/pack; printf %s "$tip"`;

const FIND_STRAY = `cd -- "$TARGET" 2>/dev/null && [[ -d .git ]] || exit 0
! git rev-parse --quiet --verify refs/stash >/dev/null || echo "The agent left work in a stash, which may be yours."
[[ ! $COMMIT ]] || git merge-base --is-ancestor "$COMMIT" HEAD 2>/dev/null || echo "The agent left the commit that you were on."
git for-each-ref --format='%(refname:short)' --no-merged=HEAD refs/heads 2>/dev/null | while read -r branch; do
  [[ ! $(git rev-list --max-count=1 --stdin "refs/heads/$branch" ^HEAD <${FILES}/known) ]] || echo "The agent left commits on the branch $branch."
done`;

export interface Commits {
  tip: string;
  /** A git pack with all that leads to the tip, but for what the client supplied. Trust none of it. */
  pack: Readable;
}

/** Packs the agent's commits, with one more for the edits that it left uncommitted. The sandbox must be a throwaway. */
export async function packCommits(
  sandbox: Sandbox,
  repository: string,
  { edits, known, message }: { edits: Edit[]; known?: KnownClone; message: string },
): Promise<Commits> {
  const versions = [...edits.map(({ from }) => from), ...edits.map(({ to }) => to)];
  const paths = versions.flatMap((version) => (version && !version.isInSubmodule ? `${version.path}\0` : []));
  await sandbox.write(`${FILES}/paths`, bytesOfPath(paths.join("")));
  await writeKnown(sandbox, known);
  const tip = await runScript(sandbox, PACK, { TARGET: repository, MESSAGE: message });
  if (!/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(tip)) {
    throw new BerthError("failed_precondition", `The sandbox's ${repository} has no commit.`);
  }
  return { tip, pack: await sandbox.read(`${FILES}/pack`) };
}

/** The files alone would show such work as missing, or the user's own as undone. */
export async function findStrayWork(sandbox: Sandbox, repository: string, known?: KnownClone): Promise<string[]> {
  await writeKnown(sandbox, known);
  const found = await runScript(sandbox, FIND_STRAY, { TARGET: repository, COMMIT: known?.commit ?? "" });
  return found.split("\n").filter(Boolean);
}

function writeKnown(sandbox: Sandbox, known: KnownClone | undefined): Promise<void> {
  return sandbox.write(
    `${FILES}/known`,
    tipsOf(known)
      .map((id) => `^${id}\n`)
      .join(""),
  );
}
