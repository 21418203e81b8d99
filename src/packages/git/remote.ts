import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { shorten } from "../../bundle/text.ts";
import { BerthError } from "../../protocol/errors.ts";
import { PACKAGE_LIMITS } from "../check-files.ts";

/** Set when Berth is called from a git hook. They would point git at the user's own repository. */
const REPOSITORY_VARIABLE = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|.*OBJECT_DIRECTOR.*)$/;
const OPTIONS = ["core.hooksPath=/dev/null", "gc.auto=0", "maintenance.auto=false"].flatMap((each) => ["-c", each]);

/** A repository, reached with the user's own git and its authentication. Objects are read; nothing is checked out. */
export class Remote {
  private readonly commits = new Set<string>();
  private listing?: Promise<Map<string, string>>;
  private scratch?: string;

  constructor(
    private readonly url: string,
    readonly name: string,
  ) {}

  /** The commit of `HEAD` and of each branch and tag, by full name. */
  refs(): Promise<Map<string, string>> {
    this.listing ??= this.git(["ls-remote", "--", this.url, "HEAD", "refs/heads/*", "refs/tags/*"]).then((output) => {
      // An annotated tag's commit follows the tag itself, and so replaces it.
      const lines = output.toString().matchAll(/^([0-9a-f]+)\t(.+?)(?:\^\{\})?$/gm);
      return new Map([...lines].map(([, commit = "", name = ""]) => [name, commit]));
    });
    return this.listing;
  }

  async fetch(commit: string): Promise<void> {
    if (this.commits.has(commit)) return;
    if (!this.scratch) {
      this.scratch = mkdtempSync(join(tmpdir(), "berth-fetch-"));
      await this.git(["init", "--bare", "--template=", `--object-format=${commit.length > 40 ? "sha256" : "sha1"}`]);
    }
    const fetch = (...rest: string[]): Promise<Buffer> => this.git(["fetch", "--quiet", "--no-tags", ...rest]);
    await fetch("--depth=1", "--", this.url, commit).catch(async (error: Error) => {
      if (!/unadvertised object|not our ref/.test(error.message)) throw error;
      // A server on git's older protocol hands out only the tips of its refs.
      await fetch("--depth=2147483647", "--", this.url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*");
      await this.git(["cat-file", "-e", commit]).catch(() => {
        const fix = "Its history may have been rewritten: `berth update` chooses among what it has now.";
        throw new BerthError("failed_precondition", `${this.name} has no commit ${commit}. ${fix}`);
      });
    });
    this.commits.add(commit);
  }

  git(args: string[], input = ""): Promise<Buffer> {
    const env = {
      GIT_TERMINAL_PROMPT: process.stdin.isTTY ? "1" : "0",
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLE.test(name))),
      GIT_ALLOW_PROTOCOL: "https:http:ssh:git:file",
      GIT_DIR: this.scratch ?? "/dev/null",
      LC_ALL: "C",
    };
    const options = { env, encoding: "buffer", maxBuffer: 2 * PACKAGE_LIMITS.bytes } as const;
    return new Promise((resolve, reject) => {
      const child = execFile("git", [...OPTIONS, ...args], options, (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const said = shorten(
          stderr
            .toString()
            .replace(/\/\/[^/\s]*@/g, "//")
            .trim(),
          1000,
        );
        const message =
          error.code === "ENOENT"
            ? `${this.name} cannot be fetched without git. Install git.`
            : `Cannot read ${this.name}. Check that \`git ls-remote\` can, or use the cache with --offline. git said:\n${said}`;
        reject(new BerthError("service_unavailable", message));
      });
      child.stdin?.on("error", () => {}).end(input);
    });
  }

  close(): void {
    if (this.scratch) rmSync(this.scratch, { recursive: true, force: true });
  }
}
