import { BerthError } from "../../protocol/errors.ts";
import type { Settings } from "../../settings/settings.ts";
import { ChatCommands } from "../chat-commands.ts";
import { pipedMessages, typedMessages } from "../chat-input.ts";
import { EXIT, exitCodeOf } from "../exit-codes.ts";
import { FolderSession, type SessionOptions, TurnCancelled } from "../folder-session.ts";
import { livePrinter } from "../live-printer.ts";
import { Interrupts } from "../process.ts";
import { paint, plain, tell } from "../terminal.ts";
import { continueCommand, showProblems, type TurnResult } from "../turn.ts";

/** Resolves with nothing for a command such as /undo. */
type Ask = (line: string) => Promise<TurnResult | undefined>;

const LEAVE = /^\s*\/(exit|quit)\s*$/;

export async function chat(folder: string, options: SessionOptions, settings: Settings): Promise<number> {
  const session = await FolderSession.open(folder, options, settings);
  // Other commands may take their turns while this one waits for a message.
  session.endTurn();
  const interrupts = new Interrupts();
  const { stopped } = interrupts;
  let canContinue = options.continue;
  const commands = new ChatCommands(session);
  const ask: Ask = async (message) => {
    if (await commands.run(message)) return undefined;
    const turn = await interrupts
      .during(async (signal) => {
        await session.beginTurn(signal);
        return session.ask(message, signal, livePrinter());
      })
      .finally(() => session.endTurn());
    canContinue = true;
    showProblems(turn);
    return turn;
  };
  try {
    const isTyped = process.stdin.isTTY && process.stderr.isTTY;
    const code = await (isTyped ? converse(session, ask, stopped) : followScript(ask, stopped));
    if (canContinue) tell(paint("dim", `Go on with: ${continueCommand("chat", folder, options)}`));
    return stopped.aborted ? EXIT.cancelled : code;
  } catch (error) {
    if (!(error instanceof TurnCancelled)) throw error;
    return EXIT.cancelled;
  } finally {
    await session.close();
  }
}

async function converse(session: FolderSession, ask: Ask, stopped: AbortSignal): Promise<number> {
  const offerToGoOn = (): void => {
    if (session.isPaused) tell("The run is paused. Press Enter to go on, or type a new message.");
  };
  tell(
    paint(
      "dim",
      "/diff shows what a turn changed, and /undo takes it back. Ctrl-C cancels a turn. Ctrl-D or /exit leaves.",
    ),
  );
  offerToGoOn();
  for await (const typed of typedMessages(stopped)) {
    if (LEAVE.test(typed)) break;
    if (!typed && !session.isPaused) continue;
    try {
      await ask(typed || "continue");
    } catch (error) {
      // A message that is refused is no reason to end the conversation.
      if (!(error instanceof BerthError)) throw error;
      tell(`${paint("red", "error:")} ${plain(error.message)}`);
    }
    offerToGoOn();
    tell();
  }
  return EXIT.done;
}

/** Nobody is there to see that a turn went wrong, so the lines that build on it are not sent. */
async function followScript(ask: Ask, stopped: AbortSignal): Promise<number> {
  let code: number = EXIT.done;
  for await (const line of pipedMessages(stopped)) {
    if (LEAVE.test(line) || stopped.aborted) break;
    if (!line.trim()) continue;
    const turn = await ask(line.trim());
    if (!turn) continue;
    if (turn.interaction.status !== "completed") return exitCodeOf(turn);
    code ||= exitCodeOf(turn);
  }
  return code;
}
