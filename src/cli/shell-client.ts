import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { OpenShell, ShellEvent, ShellInput } from "../protocol/environment-shell.ts";
import { BerthError, messageOf } from "../protocol/errors.ts";
import { type Api, path } from "./api.ts";
import { tell } from "./terminal.ts";

export type Send = (message: ShellInput) => Promise<unknown>;

interface ShellClient {
  signal: AbortSignal;
  /** It is called once the shell is open. */
  sendInput(send: Send): Promise<void>;
  onOutput(stream: "stdout" | "stderr", bytes: Buffer): Promise<void>;
}

/** Resolves with the exit code, or with nothing if the signal aborts first. */
export async function runShell(
  api: Api,
  id: string,
  request: Partial<OpenShell>,
  client: ShellClient,
): Promise<number | undefined> {
  const { signal } = client;
  const route = path`/berth/v1/environments/${id}/shells`;
  const response = await api.send(route, { method: "POST", body: JSON.stringify(request), signal });
  const input = Readable.from(response.body ?? []).on("error", () => {});
  let problem = "The connection to the sandbox was lost.";
  try {
    for await (const line of createInterface({ input, signal })) {
      if (!line.startsWith("data: {")) continue;
      const event: ShellEvent = JSON.parse(line.slice("data: ".length));
      if (event.event_type === "exit") return event.code;
      if (event.event_type === "error") problem = event.message;
      else if (event.event_type === "waiting") tell("Waiting for the process that is using this environment.");
      else if (event.event_type === "opened") {
        // It fails once the shell has ended, which the output reports.
        client.sendInput((message) => api.call("POST", `${route}${path`/${event.id}/input`}`, message)).catch(() => {});
      } else await client.onOutput(event.event_type, Buffer.from(event.data, "base64"));
    }
  } catch (error) {
    problem = `The connection to the sandbox was lost: ${messageOf(error)}.`;
  }
  if (signal.aborted) return undefined;
  throw new BerthError("aborted", problem);
}

export async function sendAll(chunks: AsyncIterable<Buffer>, send: Send): Promise<void> {
  for await (const chunk of chunks) await send({ data: chunk.toString("base64") });
  await send({ end: true });
}
