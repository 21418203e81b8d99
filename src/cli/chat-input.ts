import { addAbortListener } from "node:events";
import { createInterface, type Key } from "node:readline";
import { paint, tell } from "./terminal.ts";

/** While this mode is on, a terminal marks the start and end of pasted text. */
const MARK_PASTES = { on: "\x1b[?2004h", off: "\x1b[?2004l" };
/** For a terminal that marks no pastes: nobody types on this soon after Enter. */
const PASTE_GAP_MS = 15;
const PROMPTS = { first: "you> ", more: "...> " };

export async function* pipedMessages(signal: AbortSignal): AsyncIterable<string> {
  try {
    if (!signal.aborted) yield* createInterface({ input: process.stdin, crlfDelay: Infinity, signal });
  } finally {
    process.stdin.destroy();
  }
}

/** Between prompts the terminal is in its ordinary mode, so Ctrl-C is a signal and what is typed ahead waits. */
export async function* typedMessages(signal: AbortSignal): AsyncIterable<string> {
  const history: string[] = [];
  while (!signal.aborted) {
    const message = await prompt(history, signal);
    if (message === undefined) return;
    yield message;
  }
}

function prompt(history: string[], signal: AbortSignal): Promise<string | undefined> {
  const { stdin, stderr } = process;
  const editor = createInterface({ input: stdin, output: stderr, terminal: true, history, historySize: 1000 });
  let lines: string[] = [];
  let message: string | undefined;
  let isPasting = false;
  let sending: NodeJS.Timeout | undefined;

  const showPrompt = (): void => {
    editor.setPrompt(paint("bold", lines.length > 0 ? PROMPTS.more : PROMPTS.first));
    editor.prompt();
  };
  const send = (): void => {
    if (editor.line) return;
    message = lines.join("\n").trimEnd();
    stderr.write("\r\x1b[K");
    editor.close();
  };
  const onKey = (_: string, { name }: Key): void => {
    if (name === "paste-start" || name === "paste-end") isPasting = name === "paste-start";
  };
  editor.on("line", (line) => {
    lines.push(line);
    clearTimeout(sending);
    if (!isPasting) sending = setTimeout(send, PASTE_GAP_MS);
    showPrompt();
  });
  editor.on("SIGINT", () => {
    const wasEmpty = !editor.line && lines.length === 0;
    [lines, isPasting] = [[], false];
    clearTimeout(sending);
    editor.write(null, { ctrl: true, name: "e" });
    editor.write(null, { ctrl: true, name: "u" });
    if (wasEmpty) tell(`\n${paint("dim", "To leave, press Ctrl-D or type /exit.")}`);
    showPrompt();
  });
  // A terminal that has hung up can no longer be read or put back in order.
  editor.on("error", () => {}).once("error", () => editor.close());
  stdin.on("keypress", onKey);
  const stopping = addAbortListener(signal, () => editor.close());
  stderr.write(MARK_PASTES.on);
  showPrompt();

  return new Promise((resolve) => {
    editor.once("close", () => {
      clearTimeout(sending);
      stdin.off("keypress", onKey);
      stopping[Symbol.dispose]();
      stderr.write(MARK_PASTES.off + (message === undefined ? "\n" : ""));
      resolve(message);
    });
  });
}
