import { existsSync, mkdtempSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { askGit } from "../../bundle/git-tracked.ts";
import { type LocalFile, localFile } from "../../bundle/local-file.ts";
import { sha256 } from "../../protocol/sha256.ts";
import { type CloneUpdate, type KnownClone, tipsOf } from "../../runtime/repositories/supply.ts";
import { git, idOf } from "./git.ts";

/** A staged change, as `git diff-index --raw -z` prints it. */
const STAGED = /:\d+ (\d+) \w+ (\w+) (\w)\0([^\0]+)\0/g;
const SUBMODULE_MODE = "160000";
/** Without these, git in the sandbox would take every line ending for a change. */
const SETTINGS = /^core\.(autocrlf|eol) \w+\n/gm;

/** The history, refs and index of a repository or submodule of the user's, as they are now. */
export class History {
  private readonly objectFormat: string;
  private readonly objects: string;
  private readonly shallowFile: string;
  private readonly shallow: string;
  private readonly commit?: string;
  private readonly refs: Record<string, string>;

  constructor(private readonly top: string) {
    const facts = git(top, ["rev-parse", "--show-object-format", "--git-path", "objects", "--git-path", "shallow"]);
    const [objectFormat = "", objects = "", shallow = ""] = facts.split("\n");
    [this.objectFormat, this.objects, this.shallowFile] = [objectFormat, resolve(top, objects), resolve(top, shallow)];
    this.shallow = existsSync(this.shallowFile) ? sha256(readFileSync(this.shallowFile)) : "";
    this.commit = idOf(top, "HEAD");
    const listing = git(top, [
      "for-each-ref",
      "--format=%(refname) %(objectname)",
      "refs/heads",
      "refs/remotes",
      "refs/tags",
    ]);
    this.refs = Object.fromEntries(
      listing
        .split("\n")
        .slice(0, -1)
        .map((line) => line.split(" ")),
    );
  }

  /** Whether all that was once given can still be reached. */
  includes(known: KnownClone): boolean {
    const tips = new Set(this.tips);
    const gone = tipsOf(known).filter((id) => !tips.has(id));
    if (known.shallow !== this.shallow) return false;
    if (gone.length === 0) return true;
    const input = linesOf([...gone, ...this.tips.map((id) => `^${id}`)]);
    const { status, stdout } = askGit(this.top, ["rev-list", "--max-count=1", "--stdin"], { input });
    return status === 0 && stdout === "";
  }

  /** Gives no update if a sandbox lacks nothing. The paths of its files are relative to the clone's top. */
  since(
    before: KnownClone | undefined,
    { scratch, skipped, withIndex }: { scratch: string; skipped: string[]; withIndex: boolean },
  ): { known: KnownClone; update?: Omit<CloneUpdate, "path"> } {
    const { top, commit, refs, shallow, objectFormat } = this;
    const head = askGit(top, ["symbolic-ref", "--quiet", "HEAD"]).stdout.trim() || (commit ?? "");
    const changes = withIndex ? this.stagedChanges() : [];
    const checkout = {
      staged: changes.map(([, mode, id, , path]) => `${mode} ${id}\t${path}\0`).join(""),
      skipped: withIndex ? skipped.map((path) => `${path}\0`).join("") : "",
      settings: (askGit(top, ["config", "--get-regexp", "^core[.]"]).stdout.match(SETTINGS) ?? []).join(""),
    };
    const known = { commit, refs, shallow, checkout: sha256(JSON.stringify([head, commit, checkout])) };
    const isCheckedOut = known.checkout === before?.checkout;
    // The agent's own commits stay on each branch that the user has not moved.
    const moved = Object.keys(refs).filter(
      (name) => refs[name] !== before?.refs[name] || (name === head && !isCheckedOut),
    );
    const gone = Object.keys(before?.refs ?? {}).filter((name) => !refs[name]);
    if (isCheckedOut && moved.length + gone.length === 0) return { known };

    const blobs = changes.filter(([, mode]) => Number(mode) && mode !== SUBMODULE_MODE).map(([, , id = ""]) => id);
    const lists = {
      ...checkout,
      goneRefs: linesOf(gone.map((name) => `delete ${name}`)),
      refs: linesOf(moved.map((name) => `update ${name} ${refs[name]}`)),
    };
    const files = this.pack([...this.tips, ...blobs], tipsOf(before), scratch);
    return { known, update: { objectFormat, head: isCheckedOut ? "" : head, lists, files } };
  }

  private get tips(): string[] {
    return tipsOf({ refs: this.refs, commit: this.commit });
  }

  private stagedChanges(): RegExpMatchArray[] {
    const base = this.commit ?? git(this.top, ["hash-object", "-t", "tree", "--stdin"], { input: "" }).trim();
    const raw = git(this.top, ["diff-index", "--cached", "--raw", "-z", "--no-renames", "--no-abbrev", base, "--"]);
    return [...raw.matchAll(STAGED)].filter(([, , , status]) => status !== "U");
  }

  /** The pack is made anew, so that it has nothing that only a stash or the reflog leads to. */
  private pack(wanted: string[], given: string[], scratch: string): LocalFile[] {
    // A tip that was sent earlier may have been pruned here since.
    const present = git(this.top, ["cat-file", "--batch-check=^%(objectname)"], { input: linesOf(given) });
    const input = linesOf([...wanted, ...(present.match(/^\^\w+$/gm) ?? [])]);
    const folder = mkdtempSync(join(scratch, "pack-"));
    const env = { GIT_OBJECT_DIRECTORY: folder, GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(this.objects) };
    const flags = ["--quiet", "--revs", "--non-empty", "--delta-base-offset", "--window=0", "--missing=allow-any"];
    git(this.top, ["pack-objects", ...flags, join(folder, "pack")], { input, env });
    const fileAt = (path: string, source: string): LocalFile => localFile(path, source, statSync(source));
    const packs = readdirSync(folder).filter((name) => /\.(pack|idx)$/.test(name));
    return [
      ...packs.map((name) => fileAt(`.git/objects/pack/${name}`, join(folder, name))),
      ...(this.shallow ? [fileAt(".git/shallow", this.shallowFile)] : []),
    ];
  }
}

function linesOf(lines: string[]): string {
  return lines.map((line) => `${line}\n`).join("");
}
