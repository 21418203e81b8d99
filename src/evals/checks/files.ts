import { createHash } from "node:crypto";
import { text } from "node:stream/consumers";
import { BerthError } from "../../protocol/errors.ts";
import { type Sandbox, SandboxError } from "../../sandbox/sandbox.ts";
import type { Expectations } from "../format/expectations.ts";
import { sandboxPath } from "../runtime/fixtures.ts";
import { textProblems } from "./text.ts";

export const MAX_ENTRIES = 20_000;
export const MAX_TEXT_BYTES = 16 * 1024 * 1024;

/** Maps each path at or below another to its file's hash, or to its type if it is not a file. */
export type Contents = Map<string, string>;

/** Reads through the guest and not by a command, since the agent could have replaced any program. */
export async function contentsAt(sandbox: Sandbox, path: string): Promise<Contents> {
  const top = await sandbox.stat(path).catch(unlessMissing);
  if (!top) return new Map();
  const below =
    top.type === "directory" ? await sandbox.list(`${path}/`, { recursive: true, limit: MAX_ENTRIES + 1 }) : [];
  if (below.length > MAX_ENTRIES) {
    throw new BerthError(
      "invalid_request",
      `${path} holds over ${MAX_ENTRIES} files. Name a smaller folder in "files".`,
    );
  }
  const contents: Contents = new Map();
  for (const entry of [{ ...top, path }, ...below]) {
    const hash = createHash("sha256");
    if (entry.type === "file") for await (const chunk of await sandbox.read(entry.path)) hash.update(chunk);
    contents.set(entry.path, entry.type === "file" ? hash.digest("hex") : entry.type);
  }
  return contents;
}

/** Returns undefined if there is no such file. */
export async function textAt(sandbox: Sandbox, path: string): Promise<string | undefined> {
  const entry = await sandbox.stat(path).catch(unlessMissing);
  if (entry?.type !== "file") return undefined;
  if (entry.size <= MAX_TEXT_BYTES) return text(await sandbox.read(path));
  throw new BerthError("invalid_request", `${path} is over 16 MiB. Test it with a "check" command.`);
}

/** Lists the paths whose state must be noted before the agent runs. */
export function watchedPaths({ files = {} }: Expectations): string[] {
  return Object.keys(files)
    .filter((path) => files[path] === "made" || files[path] === "unchanged")
    .map(sandboxPath);
}

export async function fileProblems(
  sandbox: Sandbox,
  { files = {} }: Expectations,
  before: Map<string, Contents>,
): Promise<string[]> {
  const problems: string[] = [];
  for (const [given, expected] of Object.entries(files)) {
    const path = sandboxPath(given);
    if (typeof expected === "object") {
      const content = await textAt(sandbox, path);
      const own = content === undefined ? ["is not a file"] : textProblems(content, expected);
      problems.push(...own.map((problem) => `${path} ${problem}`));
    } else if (expected === "exists" || expected === "absent") {
      const exists = Boolean(await sandbox.stat(path).catch(unlessMissing));
      if (exists !== (expected === "exists")) problems.push(`${path} ${exists ? "exists" : "does not exist"}`);
    } else {
      const [old, now] = [before.get(path) ?? new Map(), await contentsAt(sandbox, path)];
      const changed = [...new Set([...old.keys(), ...now.keys()])].find((each) => old.get(each) !== now.get(each));
      if (expected === "made" && (!changed || now.size === 0)) problems.push(`${path} was not made`);
      if (expected !== "unchanged") continue;
      // A misspelt path must not pass for ever.
      if (old.size === 0)
        throw new BerthError(
          "invalid_request",
          `${path} should stay unchanged, but is not among the starting files. Correct it, or write "absent".`,
        );
      if (changed) problems.push(`${path} was changed${changed === path ? "" : `, at ${changed}`}`);
    }
  }
  return problems;
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof SandboxError && /^E(NOENT|NOTDIR|LOOP)$/.test(error.code)) return undefined;
  throw error;
}
