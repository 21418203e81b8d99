import { posix } from "node:path";
import type { Setup } from "../../bundle/bundle.ts";
import { BerthError } from "../../protocol/errors.ts";
import { sha256 } from "../../protocol/sha256.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";

/** The files that say what a package manager installs. */
const LOCKFILES = [
  ...["requirements*.txt", "constraints*.txt", "requirements", "pyproject.toml", "setup.py", "setup.cfg"],
  ...["Pipfile", "environment.y*ml", "package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-*.yaml"],
  ...["*.lock", "bun.lockb", ".npmrc", ".yarnrc*", "go.mod", "go.sum", "go.work", "Cargo.toml", "rust-toolchain*"],
  ...["Gemfile", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts", "gradle.lockfile", "mix.exs"],
  ...[".tool-versions", ".python-version", ".nvmrc"],
];
/** Without a repository, `--file` and the agent's folder put them here. */
const OTHER_FOLDERS = ["/workspace", "/workspace/*", "/.agents", "/.agents/skills/*"];
const TIME_LIMIT_MS = 600_000;

/**
 * Prints one hash, and then the required patterns that match nothing. It runs in the sandbox, where links such as
 * /workspace resolve as they do for the script. Each line of its input is a kind and a pattern.
 */
const HASH_INPUTS = `cd -- "$1" || exit; shopt -s globstar nullglob; paths=() unmatched=()
while IFS=' ' read -r kind pattern; do
  count=\${#paths[@]} IFS=
  for path in $pattern; do [[ -f $path || $kind != named && -d $path ]] && paths+=("$path"); done
  [[ $kind == required && \${#paths[@]} == "$count" ]] && unmatched+=("$pattern")
done
{ ((\${#paths[@]} == 0)) || find -H "\${paths[@]}" -name .git -prune -o -type f -exec sha256sum {} +; } |
  LC_ALL=C sort -u | sha256sum && printf '%s\\n' "\${unmatched[@]}"`;

export interface Inputs {
  /** It changes with the script, its folder and the content of its inputs. */
  hash: string;
  unmatched: string[];
}

export async function hashInputs(
  sandbox: Sandbox,
  setup: Setup,
  repositories: string[],
  signal: AbortSignal,
): Promise<Inputs> {
  const [folder = "/"] = repositories;
  const { exitCode, stdout, stderr } = await sandbox.exec(
    {
      argv: ["bash", "-c", HASH_INPUTS, "bash", folder],
      stdin: `${patternsOf(setup, repositories).join("\n")}\n`,
      timeoutMs: TIME_LIMIT_MS,
      maxOutputBytes: 2 ** 17,
      isUnseen: true,
    },
    signal,
  );
  signal.throwIfAborted();
  if (exitCode !== 0) {
    throw new BerthError("failed_precondition", `The inputs of the setup script cannot be read: ${stderr.trim()}`);
  }
  const [hash, ...unmatched] = stdout.trim().split("\n");
  return { hash: sha256(JSON.stringify([setup.script, folder, hash])), unmatched };
}

function patternsOf({ script, inputs }: Setup, repositories: string[]): string[] {
  // With ./ in front, no path can be taken for an option.
  const line = (kind: string) => (path: string) => `${kind} ${posix.isAbsolute(path) ? "" : "./"}${path}`;
  if (inputs) return inputs.map(line("required"));
  const folders = repositories.length > 0 ? repositories.map((path) => path.replace(/[*?[\\\n]/g, "?")) : OTHER_FOLDERS;
  // Any word may name a file of the user's, as in `pip install -r dev/tools.txt`.
  const words = new Set(script.match(/[\p{L}\p{N}_.@+/-]+/gu));
  const named = [...words].filter((word) => /^([^/]|\/(workspace|\.agents|skills)\/)/.test(word));
  const lockfiles = folders.flatMap((folder) => LOCKFILES.map((name) => `${folder}/${name}`));
  return [...lockfiles.map(line("optional")), ...named.map(line("named"))];
}
