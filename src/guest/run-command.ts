import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { CappedOutput } from "./capped-output.ts";
import { killDescendants, newMark } from "./descendants.ts";
import { runAlone, whenAllowed } from "./exclusive.ts";
import type { ExecAnswer, Requests } from "./messages.ts";
import { OutputPipe } from "./output-pipe.ts";

/** Time for a filter such as `> >(tee log)` to finish after the command. Spent only while a pipe is still held. */
const LINGER_MS = 50;

// Marks the process for `killDescendants`, and has the kernel pick it before the guest when memory runs out.
export const LAUNCH = '{ ulimit -x "$1"; echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null; shift; exec -- "$@"';
// Node hands a child a socket, on which opening /dev/stdin fails. `cat` turns it into a pipe.
const LAUNCH_WITH_INPUT = `${LAUNCH} < <(exec /bin/cat 2>/dev/null)`;

export async function runCommand(command: Requests["exec"], cancelled: AbortSignal): Promise<ExecAnswer> {
  const stdout = new CappedOutput("stdout", command.maxOutputBytes);
  const stderr = new CappedOutput("stderr", command.maxOutputBytes);
  const pipes: OutputPipe[] = [];
  let ending: Ending;
  try {
    for (const output of [stdout, stderr]) pipes.push(await OutputPipe.open((chunk) => output.add(chunk)));
    const run = (): Promise<Ending> => supervise(command, pipes, cancelled);
    const { exclusive } = command;
    ending = (await whenAllowed(() => (exclusive ? runAlone(exclusive.files, run) : run()), cancelled)) ?? NEVER_RAN;
  } finally {
    await Promise.all(pipes.map((pipe) => pipe.finish(LINGER_MS)));
  }
  return { ...ending, stdout: stdout.finish(), stderr: stderr.finish() };
}

type Ending = Pick<ExecAnswer, "exitCode" | "timedOut">;
const NEVER_RAN: Ending = { exitCode: 128 + constants.signals.SIGKILL, timedOut: false };

async function supervise(command: Requests["exec"], pipes: OutputPipe[], cancelled: AbortSignal): Promise<Ending> {
  const mark = newMark();
  const child = launch(command, mark, pipes);
  const kill = (): void => killDescendants(child.pid, mark);
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    kill();
  }, command.timeoutMs);
  cancelled.addEventListener("abort", kill);
  if (cancelled.aborted) kill();
  try {
    const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
    return { exitCode: code ?? 128 + (constants.signals[signal] ?? 0), timedOut };
  } finally {
    clearTimeout(timer);
    cancelled.removeEventListener("abort", kill);
  }
}

function launch({ argv, stdin, env }: Requests["exec"], mark: number, pipes: OutputPipe[]): ChildProcess {
  // With --norc and -p, the launcher runs no start-up file that the agent could have written.
  const launcher = ["--norc", "-pc", stdin ? LAUNCH_WITH_INPUT : LAUNCH, "bash", String(mark)];
  const child = spawn("/bin/bash", [...launcher, ...argv], {
    env: { ...process.env, ...env },
    // In a session of its own, `kill 0` does not reach the guest.
    detached: true,
    stdio: [stdin ? "pipe" : "ignore", ...pipes.map((pipe) => pipe.writeEnd)],
  });
  // A command need not read its input.
  child.stdin?.on("error", () => {}).end(stdin);
  return child;
}
