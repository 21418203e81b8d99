import type { GuardContext } from "../guard.ts";

/** Resolves links and `/proc/self/root` in the sandbox. The path need not exist. Throws if it cannot tell. */
export async function realPath(path: string, { sandbox, signal, emit }: Omit<GuardContext, "tool">): Promise<string> {
  // The tool itself explains what is wrong with such a path.
  if (path.includes("\0") || path.length > 4096) return path;
  const argv = ["/usr/bin/realpath", "--canonicalize-missing", "--zero", "--", path || "/"];
  const { exitCode, stdout, notes } = await sandbox.exec({ argv, timeoutMs: 10_000, maxOutputBytes: 65_536 }, signal);
  for (const message of notes) await emit({ type: "notice", code: "sandbox", message });
  if (exitCode === 0) return stdout.slice(0, -1);
  throw new Error(`the path's links could not be followed: the sandbox's ${argv[0]} exited with code ${exitCode}`);
}
