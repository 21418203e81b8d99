import { Readable } from "node:stream";
import {
  type OpenShell,
  type ShellInput,
  type ShellOutput,
  ShellOutputSchema,
} from "../../protocol/environment-shell.ts";
import type { EnvironmentRecord } from "../../store/environment-store.ts";
import type { Environments } from "./environments.ts";
import { SHELL_RELAY } from "./shell-relay.ts";
import { takeSpareTurns } from "./spare-turns.ts";

const MAX_LINE_LENGTH = 256 * 1024;

/** One shell, or one connection to a port. The signal ends it, and all that it started. */
export interface ShellSession {
  record: EnvironmentRecord;
  request: OpenShell;
  input: AsyncIterable<ShellInput>;
  signal: AbortSignal;
}

export type SessionEvent = ShellOutput | { event_type: "opened" };

/** Runs a session in this process, beside whatever else uses the sandbox. */
export async function* runSession(environments: Environments, session: ShellSession): AsyncGenerator<SessionEvent> {
  const { record, request, input } = session;
  const ended = new AbortController();
  const signal = AbortSignal.any([session.signal, ended.signal]);
  const visit = await environments.visit(record.project, record.id, { signal });
  const turns = request.port ? aborted(signal) : takeSpareTurns(environments, record, signal);
  // Not left to `finally` alone, which never runs if the reader just stops.
  const left = turns.finally(visit.leave);
  left.catch(() => {});
  const attach = async (): Promise<Readable> => {
    const { sandbox } = await Promise.race([
      environments.whenOpen(record.id, signal),
      left.then(() => Promise.reject(signal.reason)),
    ]);
    return (await sandbox).attach(["/usr/bin/python3", "-ISc", SHELL_RELAY, JSON.stringify(request)], asLines(input));
  };
  let last: ShellOutput | undefined;
  try {
    const output = await (request.port ? visit.sandbox.dial(request.port, streamOf(bytesOf(input))) : attach());
    void aborted(signal).then(() => output.destroy());
    yield { event_type: "opened" };
    for await (const value of valuesOf(output, MAX_LINE_LENGTH)) {
      last = ShellOutputSchema.parse(value);
      if (last.event_type !== "exit") yield last;
    }
    if (last?.event_type !== "exit") throw new Error("It was killed, or the sandbox has no /usr/bin/python3.");
  } finally {
    ended.abort();
    await left;
  }
  // Whoever sees the exit may use the environment at once.
  yield last;
}

/** A line of JSON for each value. */
export function asLines(values: AsyncIterable<unknown>): Readable {
  async function* lines(): AsyncGenerator<string> {
    for await (const value of values) yield `${JSON.stringify(value)}\n`;
  }
  return streamOf(lines());
}

/** The reverse of `asLines`. */
export async function* valuesOf(lines: Readable, maxLength = Number.POSITIVE_INFINITY): AsyncGenerator<unknown> {
  let rest = "";
  for await (const chunk of lines.setEncoding("utf8")) {
    const whole = (rest + chunk).split("\n");
    rest = whole.pop() ?? "";
    if (rest.length > maxLength) throw new Error("The sandbox gave an answer that makes no sense.");
    for (const line of whole) if (line) yield JSON.parse(line);
  }
}

async function* bytesOf(input: AsyncIterable<ShellInput>): AsyncGenerator<Buffer> {
  for await (const { data, end } of input) {
    if (data) yield Buffer.from(data, "base64");
    if (end) return;
  }
}

/** Its source fails when the session ends, which the output reports. */
function streamOf(chunks: AsyncIterable<string | Buffer>): Readable {
  return Readable.from(chunks, { objectMode: false }).on("error", () => {});
}

function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));
}
