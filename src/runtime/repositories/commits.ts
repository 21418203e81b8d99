import type { Readable } from "node:stream";
import { BerthError } from "../../protocol/errors.ts";
import { bytesOfPath } from "../../protocol/file-state.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Edit } from "./edits.ts";
import { runScript } from "./supply.ts";

const FILES = "/tmp/berth-commits";

/** An index of its own keeps out whatever else was staged, such as the user's own work. */
const PACK = `cd -- "$TARGET"; export GIT_INDEX_FILE=${FILES}/index
tip=$(git rev-parse --quiet --verify HEAD) || true
git read-tree "\${tip:---empty}"; before=$(git write-tree)
git update-index -z --add --remove --replace --stdin <${FILES}/paths; tree=$(git write-tree)
[[ $tree == "$before" ]] || tip=$(git -c user.name="Berth agent" -c user.email=agent@berth.invalid commit-tree \${tip:+-p "$tip"} -m "$MESSAGE" "$tree")
{ echo $tip; cat ${FILES}/known; } | git pack-objects --quiet --revs --stdout >${FILES}/pack; printf %s "$tip"`;

export interface Commits {
  tip: string;
  /** A git pack with all that leads to the tip, but for what the client supplied. Trust none of it. */
  pack: Readable;
}

/** Packs the agent's commits, with one more for the edits that it left uncommitted. The sandbox must be a throwaway. */
export async function packCommits(
  sandbox: Sandbox,
  repository: string,
  { edits, known, message }: { edits: Edit[]; known: string[]; message: string },
): Promise<Commits> {
  const versions = [...edits.map(({ from }) => from), ...edits.map(({ to }) => to)];
  const paths = versions.flatMap((version) => (version && !version.isInSubmodule ? `${version.path}\0` : []));
  await sandbox.write(`${FILES}/paths`, bytesOfPath(paths.join("")));
  await sandbox.write(`${FILES}/known`, known.map((id) => `^${id}\n`).join(""));
  const tip = await runScript(sandbox, PACK, { TARGET: repository, MESSAGE: message });
  if (!/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(tip)) {
    throw new BerthError("failed_precondition", `The sandbox's ${repository} has no commit.`);
  }
  return { tip, pack: await sandbox.read(`${FILES}/pack`) };
}
