import { closeSync } from "node:fs";
import { isatty } from "node:tty";
import { parseArgs } from "node:util";
import { EXIT } from "./exit-codes.ts";
import { plain } from "./terminal.ts";

/** Aborted by the first Ctrl-C, SIGTERM or hang-up, so that the command can tidy up. The second ends it at once. */
export function stopSignal(): AbortSignal {
  return new Interrupts().stopped;
}

/** Like `stopSignal`, but Ctrl-C ends only what is under way: the turn, or the command if there is no turn. */
export class Interrupts {
  private readonly stop = new AbortController();
  private turn: AbortController | undefined;
  readonly stopped = this.stop.signal;

  constructor() {
    outliveTerminal();
    const end = (work: AbortController): void => (work.signal.aborted ? process.exit(EXIT.cancelled) : work.abort());
    process.on("SIGINT", () => end(this.turn ?? this.stop));
    for (const name of ["SIGTERM", "SIGHUP"]) process.on(name, () => end(this.stop));
  }

  async during<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    this.turn = new AbortController();
    try {
      return await work(AbortSignal.any([this.turn.signal, this.stopped]));
    } finally {
      this.turn = undefined;
    }
  }
}

/** At exit Node restores its terminal, and aborts with a core dump if that has hung up and is still open. */
function outliveTerminal(): void {
  const terminals = [0, 1, 2].filter((descriptor) => isatty(descriptor));
  process.on("exit", () => {
    for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
  });
}

/** A word as it must be typed in a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** A command line that reaches the same server, data folder and project as this one did. Variables need no repeating. */
export function commandHere(...words: string[]): string {
  const text = { type: "string" } as const;
  const options = { server: text, "data-dir": text, project: text };
  const flags = Object.entries(parseArgs({ options, strict: false }).values)
    .filter(([name]) => Object.hasOwn(options, name))
    .flatMap(([name, value]) => [`--${name}`, String(value)]);
  return plain(["berth", ...words.slice(0, -1), ...flags, ...words.slice(-1)].map(shellWord).join(" "));
}
