import { EXIT } from "./exit-codes.ts";

/** Aborted by the first Ctrl-C, SIGTERM or hang-up, so that the command can tidy up. The second ends it at once. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => (stop.signal.aborted ? process.exit(EXIT.cancelled) : stop.abort()));
  }
  return stop.signal;
}

/** A word as it must be typed in a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
