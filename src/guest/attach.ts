import { spawn } from "node:child_process";
import { once } from "node:events";
import type { ServerHttp2Stream } from "node:http2";
import { killDescendants, newMark } from "./descendants.ts";
import type { Requests } from "./messages.ts";
import { LAUNCH } from "./run-command.ts";

/** Runs a program whose standard input and output are the call's own. If the host leaves first, all that it started ends. */
export async function attach(
  { argv, env }: Requests["attach"],
  stream: ServerHttp2Stream,
): Promise<AsyncIterable<Buffer>> {
  const mark = newMark();
  const child = spawn("/bin/bash", ["--norc", "-pc", LAUNCH, "bash", String(mark), ...argv], {
    env: { ...process.env, ...env },
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
  await once(child, "spawn");
  let isDone = false;
  child.stdout.on("end", () => {
    isDone = true;
  });
  const hangUp = (): void => {
    if (!isDone) killDescendants(child.pid, mark);
  };
  if (stream.closed) hangUp();
  stream.on("end", hangUp).on("aborted", hangUp).on("close", hangUp);
  stream.pipe(
    child.stdin.on("error", () => {}),
    { end: false },
  );
  return child.stdout;
}
