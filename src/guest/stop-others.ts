import { readdirSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { kill, statFields } from "../concurrency/processes.ts";
import { unlessThrown } from "../protocol/errors.ts";
import { errno } from "./failure.ts";

const EVERY_OTHER_PROCESS = -1;
const INIT = 1;
const MAX_WAIT_MS = 5000;
/** A thread in state D stops before it runs again, and stays in it for good if it waits for a stopped `vfork` child. */
const AWAKE = /[RS]/;

/** Processes that were stopped before stay so. */
export async function withOthersStopped<T>(action: () => Promise<T>): Promise<T> {
  const stoppedBefore = new Set(others().filter((pid) => threadStates(pid).includes("T")));
  try {
    await stopOthers();
    return await action();
  } finally {
    // Children first, so that a shell does not see its job stopped.
    for (const pid of others().reverse()) if (!stoppedBefore.has(pid)) kill(pid, "SIGCONT");
  }
}

/** One look is not enough: a process can continue another that has just been looked at. */
async function stopOthers(): Promise<void> {
  const deadline = performance.now() + MAX_WAIT_MS;
  for (let quietLooks = 0; quietLooks < 2; quietLooks++) {
    kill(EVERY_OTHER_PROCESS, "SIGSTOP");
    if (!others().some((pid) => AWAKE.test(threadStates(pid)))) continue;
    if (performance.now() > deadline) throw errno("EBUSY", "A process in the sandbox could not be stopped.");
    quietLooks = -1;
    await pause(1);
  }
}

export function others(): number[] {
  const pids = readdirSync("/proc").map(Number);
  return pids.filter((pid) => pid > INIT && pid !== process.pid).sort((a, b) => a - b);
}

/** A letter for each thread. A process can go on after its first thread has exited. */
function threadStates(pid: number): string {
  const threads = unlessThrown(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  return threads.map((thread) => statFields(`/proc/${pid}/task/${thread}`)[0]).join("");
}
