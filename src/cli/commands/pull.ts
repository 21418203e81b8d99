import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { posix, resolve } from "node:path";
import { MANIFEST_NAME } from "../../bundle/folder-layout.ts";
import { PULLED_LIST } from "../../bundle/git-tracked.ts";
import { asksOf, readBlind } from "../../packages/oci/asks.ts";
import { textAt } from "../../packages/oci/describe.ts";
import { pullFiles } from "../../packages/oci/pull.ts";
import { formatReference, parseReference } from "../../packages/oci/reference.ts";
import { writePackage } from "../../packages/write-package.ts";
import { BerthError } from "../../protocol/errors.ts";
import { WITHHELD_FILE } from "../checked-folder.ts";
import { showAsks } from "../grants.ts";
import { plain, tell } from "../terminal.ts";

export async function pull(reference: string, into: string | undefined): Promise<void> {
  const parsed = parseReference(reference);
  const folder = into ?? posix.basename(parsed.name);
  checkIsFree(folder);
  const { kind, digest, files } = await pullFiles(reference);
  const pinned = formatReference({ ...parsed, ref: digest });
  const note =
    `# Pulled from ${pinned}\n` +
    "# While this file is here, the agent reaches an internal host only if you grant it.\n" +
    "# Delete it once you have reviewed the agent.\n";
  const list = files.map(({ path }) => `${path}\n`).join("");
  const texts = { [PULLED_LIST]: list, ...(kind === "agent" && { [WITHHELD_FILE]: note }) };
  const markers = Object.entries(texts).map(([path, text]) => ({
    path,
    content: Buffer.from(text),
    executable: false,
  }));

  checkIsFree(folder);
  await writePackage(existsSync(folder) ? realpathSync(folder) : resolve(folder), [...files, ...markers]);
  tell(plain(`Pulled the ${kind} into ${folder}.`));
  if (kind === "agent") {
    const { manifest, variables } = readBlind(textAt(files, MANIFEST_NAME));
    showAsks(manifest, asksOf(manifest, variables));
  }
  console.log(pinned);
}

function checkIsFree(folder: string): void {
  if (!existsSync(folder)) return;
  const isEmpty = statSync(folder).isDirectory() && readdirSync(folder).length === 0;
  // The folder is replaced whole, which would leave the shell in one that is gone.
  if (isEmpty && realpathSync(folder) !== realpathSync(".")) return;
  const problem = isEmpty ? "is the current folder" : "is not an empty folder";
  throw new BerthError("already_exists", `${folder} ${problem}. Name a new one: berth pull REFERENCE FOLDER`);
}
