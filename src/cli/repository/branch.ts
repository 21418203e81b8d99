import { closeSync, createWriteStream, openSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { askGit } from "../../bundle/git-tracked.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Commits } from "../../runtime/repositories/commits.ts";
import { git, idOf } from "./git.ts";

export function checkBranchName(top: string, name: string): void {
  if (/^(-|HEAD$)/.test(name) || askGit(top, ["check-ref-format", `refs/heads/${name}`]).status !== 0) {
    throw new BerthError(
      "invalid_request",
      `${JSON.stringify(name)} cannot be a branch's name. Give one such as fix/tests.`,
    );
  }
  if (idOf(top, `refs/heads/${name}`)) {
    throw new BerthError("already_exists", `The branch ${name} exists already. Give another name, or delete it.`);
  }
}

/** Git checks each object as it would a stranger's, which refuses a tree with `.git` or `..` in it. */
export async function makeBranch(top: string, name: string, { tip, pack }: Commits, scratch: string): Promise<void> {
  const file = join(scratch, "commits.pack");
  await pipeline(pack, createWriteStream(file));
  const input = openSync(file, "r");
  try {
    git(top, ["index-pack", "--strict", "--stdin"], { stdio: [input, "pipe", "pipe"] });
  } finally {
    closeSync(input);
  }
  git(top, ["update-ref", "-m", "berth run", `refs/heads/${name}`, tip, ""]);
}
