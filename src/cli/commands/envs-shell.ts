import { once } from "node:events";
import type { ShellInput } from "../../protocol/environment-shell.ts";
import type { Api } from "../api.ts";
import { EXIT } from "../exit-codes.ts";
import { stopSignal } from "../process.ts";
import { runShell, type Send, sendAll } from "../shell-client.ts";
import { plain } from "../terminal.ts";

const { stdin, stdout } = process;

export async function shell(api: Api, id: string, command: string[], options: { tty?: boolean }): Promise<number> {
  const hasTerminal = options.tty ?? (command.length === 0 && stdin.isTTY && stdout.isTTY);
  const readerLeft = new AbortController();
  stdout.on("error", () => readerLeft.abort());
  const request = {
    command: command.length > 0 ? command : undefined,
    window: hasTerminal ? windowSize() : undefined,
    term: process.env.TERM || undefined,
  };
  try {
    const code = await runShell(api, id, request, {
      signal: AbortSignal.any([stopSignal(), readerLeft.signal]),
      sendInput: (send) => relayInput(send, hasTerminal),
      async onOutput(name, bytes) {
        const stream = process[name];
        if (!stream.write(stream.isTTY && !hasTerminal ? printable(stream, bytes) : bytes)) await once(stream, "drain");
      },
    });
    return code ?? EXIT.cancelled;
  } finally {
    if (stdin.isTTY && stdin.isRaw) stdin.setRawMode(false);
    stdin.destroy();
  }
}

async function relayInput(send: Send, hasTerminal: boolean): Promise<void> {
  if (hasTerminal && stdin.isTTY) stdin.setRawMode(true);
  if (hasTerminal) stdout.on("resize", () => send({ window: windowSize() }).catch(() => {}));
  await sendAll(stdin, send);
}

function windowSize(): NonNullable<ShellInput["window"]> {
  return { rows: stdout.rows || 24, columns: stdout.columns || 80 };
}

const decoders = { 1: new TextDecoder(), 2: new TextDecoder() };

/** Only a program that was given a terminal may steer this one. */
function printable({ fd }: { fd: 1 | 2 }, bytes: Buffer): string {
  return plain(decoders[fd].decode(bytes, { stream: true }));
}
