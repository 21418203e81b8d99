import { posix } from "node:path";
import { oneLine } from "../../bundle/text.ts";
import { type CommandResult, type PinnedFile, PRISTINE_ROOT } from "../../sandbox/sandbox.ts";
import type { GuardContext } from "../guard.ts";
import { onPristineCopy } from "./pristine-copy.ts";
import { denial, denialIn, type HookRequest, MAX_ANSWER_BYTES, parseVerdict, type Verdict } from "./verdict.ts";

const HOME = "/run/berth-hooks";
/** Python finds this file first, and so does not run one that the agent wrote. */
const NO_SITE_CUSTOMIZE: PinnedFile = { path: `${HOME}/sitecustomize.py`, content: "", mode: 0o644 };
const MAX_STDERR_LENGTH = 500;
/** Other agent tools take this code for a denial, with its reason on stderr. */
const EXIT_DENIED = 2;
/** A shell goes on after a program that it cannot find, so the script would allow a call that it never checked. */
const MISSING_PROGRAM = /: (line )?\d+: \S+: (command )?not found$/m;

/** Runs a command alone in the sandbox, on the files that the client supplied. Throws if it gives no verdict. */
export async function runCommandHandler(
  { command, timeoutSeconds }: { command: string; timeoutSeconds: number },
  { phase, payload, input }: HookRequest,
  files: PinnedFile[],
  { sandbox, signal, emit }: Omit<GuardContext, "tool">,
): Promise<Verdict> {
  const result = await sandbox.exec(
    {
      argv: ["/bin/bash", "--norc", "-pc", onPristineCopy(command, files)],
      stdin: `${payload}\n`,
      env: variablesFor(files),
      timeoutMs: Math.ceil(timeoutSeconds * 1000),
      // The limit has room to spare, so that an answer that was cut is always seen to be too long.
      maxOutputBytes: 2 * MAX_ANSWER_BYTES,
      exclusive: { files: [...files, NO_SITE_CUSTOMIZE] },
    },
    signal,
  );
  for (const message of result.notes) await emit({ type: "notice", code: "sandbox", message });
  if (result.timedOut) throw new Error(`it timed out after ${timeoutSeconds} s`);
  if (phase === "post") {
    if (result.exitCode === 0) return { decision: "allow" };
    throw new Error(describeExit(result));
  }
  if (result.exitCode === EXIT_DENIED)
    return denialIn(result.stdout) ?? denial(result.stderr.replaceAll(PRISTINE_ROOT, ""));
  if (Buffer.byteLength(result.stdout) > MAX_ANSWER_BYTES) throw new Error(`it printed over ${MAX_ANSWER_BYTES} bytes`);
  if (result.exitCode === 0 && !MISSING_PROGRAM.test(result.stderr)) return parseVerdict(result.stdout, input);
  return denialIn(result.stdout) ?? Promise.reject(new Error(describeExit(result)));
}

/** These keep programs from loading what the agent put in their way. */
function variablesFor(files: PinnedFile[]): Record<string, string> {
  const modules = files.map(({ path }) => path).filter((path) => path.endsWith(".py"));
  const packages = modules.filter((path) => path.endsWith("/__init__.py")).map(posix.dirname);
  const folders = new Set(modules.map(posix.dirname).filter((folder) => !packages.includes(folder)));
  return {
    PATH: "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin",
    HOME: PRISTINE_ROOT + HOME,
    BASH_ENV: "",
    // Scripts from other agent tools compare paths with these.
    ...Object.fromEntries(["CLAUDE", "CURSOR", "GEMINI"].map((tool) => [`${tool}_PROJECT_DIR`, "/workspace"])),
    PYTHONNOUSERSITE: "1",
    PYTHONDONTWRITEBYTECODE: "1",
    PYTHONSAFEPATH: "1",
    PYTHONPATH: [HOME, ...[...folders].sort()].map((folder) => PRISTINE_ROOT + folder).join(":"),
  };
}

function describeExit({ exitCode, stderr }: CommandResult): string {
  const said = oneLine(stderr.replaceAll(PRISTINE_ROOT, "")).slice(-MAX_STDERR_LENGTH);
  const meaning = exitCode === 126 ? " (not executable)" : "";
  return `it exited with code ${exitCode}${meaning}${said && `: ${said}`}`;
}
