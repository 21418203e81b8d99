import type { ToolCall } from "../protocol/conversation.ts";
import type { HookVerdict } from "../protocol/events.ts";
import type { Interaction } from "../protocol/interaction.ts";
import { commandHere, shellWord } from "./process.ts";
import { callText } from "./progress.ts";
import { paint, plain, tell } from "./terminal.ts";

const MAX_HOSTS_SHOWN = 10;

export interface TurnResult {
  interaction: Interaction;
  denials: Omit<HookVerdict, "phase" | "decision">[];
  /** A terminal cannot answer these calls to client functions. */
  waiting: ToolCall[];
  /** The allowlist refused these hosts. */
  blocked: Set<string>;
}

/** Shows whatever kept a turn from doing all that it meant to. */
export function showProblems({ interaction: { status, errors = [] }, denials, waiting, blocked }: TurnResult): void {
  // The terminal has echoed ^C on this line.
  if (status === "cancelled" && process.stderr.isTTY) tell();
  const denied = new Set(denials.map(({ call_id }) => call_id)).size;
  if (denied > 0) tell(paint("yellow", `Hooks denied ${denied} ${denied === 1 ? "call" : "calls"}.`));
  const flags = [...blocked].slice(0, MAX_HOSTS_SHOWN).map((host) => `--allow ${shellWord(host)}`);
  if (flags.length > 0) tell(paint("yellow", `To allow the hosts that were blocked, add: ${plain(flags.join(" "))}`));
  const label = status === "incomplete" ? paint("yellow", "paused:") : paint("red", `${status}:`);
  for (const { message } of errors) tell(`${label} ${plain(message)}`);
  if (status !== "requires_action") return;
  tell(`${paint("yellow", "paused:")} these calls wait for results, which only a client of the API can send:`);
  for (const call of waiting) tell(`  ${callText(call)}`);
}

/** Builds the command line that takes up this conversation. */
export function continueCommand(
  verb: "run" | "chat",
  folder: string | undefined,
  { grant = [], allow = [], repo }: { grant?: string[]; allow?: string[]; repo?: string },
): string {
  const flags = Object.entries({ grant, allow, repo: repo ? [repo] : [] });
  const words = flags.flatMap(([name, values]) => values.flatMap((value) => [`--${name}`, value]));
  return commandHere(verb, ...(folder ? [folder] : []), ...words, "--continue");
}
