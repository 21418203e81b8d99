import { text } from "node:stream/consumers";
import type { Setup } from "../../bundle/bundle.ts";
import { BerthError, hasCode } from "../../protocol/errors.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { hashInputs } from "./inputs.ts";

export const SETUP_SECONDS = 3600;
/** It lists the hashes of the inputs that the files are set up for. As a file, it follows forks and undos. */
export const MARKER = "/var/lib/berth/setup";
const SHOWN_CHARACTERS = 4000;
const IN_PLACE_ADVICE = 'If an earlier turn broke its inputs, undo that turn. At a terminal, --setup "" skips it.';

// The script arrives on stdin, so that `pkill -f NAME` does not match its own shell.
const RUN = 'exec 2>&1; cd -- "$1"; shift; eval "$(</dev/stdin)" </dev/null';

/** One run's setup. */
export interface Job {
  setup: Setup;
  repositories: string[];
  /** The hash of the inputs as the script finds them. */
  hash: string;
  signal: AbortSignal;
}

/** Gives nothing if no script has ever started in these files. */
export async function readMarker(sandbox: Sandbox): Promise<string[] | undefined> {
  try {
    return (await text(await sandbox.read(MARKER, { length: 1024 }))).split("\n");
  } catch (error) {
    if (!hasCode(error, "ENOENT", "ENOTDIR")) throw error;
  }
}

/** Runs the script, and marks the files as set up. It runs `isInPlace` if the sandbox is the model's own. */
export async function runScript(sandbox: Sandbox, job: Job, { isInPlace = false } = {}): Promise<void> {
  const { setup, repositories, hash, signal } = job;
  await sandbox.write(MARKER, "");
  const { exitCode, timedOut, stdout, notes } = await sandbox.exec(
    {
      argv: ["bash", "-eo", "pipefail", "-c", RUN, "setup", repositories[0] ?? "/"],
      stdin: setup.script,
      timeoutMs: SETUP_SECONDS * 1000,
      // Output that is cut keeps half of this from its end, and a character may take four bytes.
      maxOutputBytes: 8 * SHOWN_CHARACTERS,
      isUnseen: isInPlace,
    },
    signal,
  );
  signal.throwIfAborted();
  if (exitCode !== 0 || timedOut) {
    const ending = timedOut ? `was stopped after ${SETUP_SECONDS} s` : `failed with exit code ${exitCode}`;
    const output = [...stdout.trimEnd()].slice(-SHOWN_CHARACTERS).join("");
    const shown = output ? `Its output ends:\n${output}` : "It printed nothing.";
    const advice = isInPlace ? IN_PLACE_ADVICE : "";
    const message = [`The setup script ${ending}, so the model was not called.`, ...notes, advice, shown];
    throw new BerthError("failed_precondition", message.filter(Boolean).join(" "));
  }
  // A lockfile that the script itself writes must not make the next turn run it again.
  const after = await hashInputs(sandbox, setup, repositories, signal);
  await sandbox.write(MARKER, `${hash}\n${after.hash}\n`);
}
