import { once } from "node:events";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { ShellEvent, ShellInput } from "../../protocol/environment-shell.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import { type Api, path } from "../api.ts";
import { EXIT } from "../exit-codes.ts";
import { stopSignal } from "../process.ts";
import { plain, tell } from "../terminal.ts";

const { stdin, stdout, stderr } = process;

export async function shell(api: Api, id: string, command: string[], options: { tty?: boolean }): Promise<number> {
  const hasTerminal = options.tty ?? (command.length === 0 && stdin.isTTY && stdout.isTTY);
  const readerLeft = new AbortController();
  stdout.on("error", () => readerLeft.abort());
  const signal = AbortSignal.any([stopSignal(), readerLeft.signal]);
  const route = path`/berth/v1/environments/${id}/shells`;
  const request = {
    command: command.length > 0 ? command : undefined,
    window: hasTerminal ? windowSize() : undefined,
    term: process.env.TERM || undefined,
  };
  const response = await api.send(route, { method: "POST", body: JSON.stringify(request), signal });
  const input = Readable.from(response.body ?? []).on("error", () => {});
  let problem = "The connection to the shell was lost.";
  try {
    for await (const line of createInterface({ input, signal })) {
      if (!line.startsWith("data: {")) continue;
      const event: ShellEvent = JSON.parse(line.slice("data: ".length));
      if (event.event_type === "exit") return event.code;
      if (event.event_type === "error") problem = event.message;
      else if (event.event_type === "waiting") tell("Waiting for the run or shell that is using this environment.");
      else if (event.event_type === "opened") {
        const send = (message: ShellInput): Promise<unknown> =>
          api.call("POST", `${route}${path`/${event.id}/input`}`, message);
        // It fails once the shell has ended, which the output reports.
        relayInput(send, hasTerminal).catch(() => {});
      } else {
        const stream = event.event_type === "stdout" ? stdout : stderr;
        const bytes = Buffer.from(event.data, "base64");
        if (!stream.write(stream.isTTY && !hasTerminal ? printable(stream, bytes) : bytes)) await once(stream, "drain");
      }
    }
  } catch (error) {
    problem = `The connection to the shell was lost: ${messageOf(error)}.`;
  } finally {
    if (stdin.isTTY && stdin.isRaw) stdin.setRawMode(false);
    stdin.destroy();
  }
  if (signal.aborted) return EXIT.cancelled;
  throw new BerthError("aborted", problem);
}

async function relayInput(send: (message: ShellInput) => Promise<unknown>, hasTerminal: boolean): Promise<void> {
  if (hasTerminal && stdin.isTTY) stdin.setRawMode(true);
  if (hasTerminal) stdout.on("resize", () => send({ window: windowSize() }).catch(() => {}));
  for await (const chunk of stdin) await send({ data: chunk.toString("base64") });
  await send({ end: true });
}

function windowSize(): NonNullable<ShellInput["window"]> {
  return { rows: stdout.rows || 24, columns: stdout.columns || 80 };
}

const decoders = { 1: new TextDecoder(), 2: new TextDecoder() };

/** Only a program that was given a terminal may steer this one. */
function printable({ fd }: { fd: 1 | 2 }, bytes: Buffer): string {
  return plain(decoders[fd].decode(bytes, { stream: true }));
}
