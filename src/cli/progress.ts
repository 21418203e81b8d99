import { builtInTool, subjectOf } from "../harness/tools/built-in.ts";
import { type ToolCall, textOf, toolCallsOf } from "../protocol/conversation.ts";
import { deniesCall, type EventType, type HookVerdict, opensCall, type RunEvent } from "../protocol/events.ts";
import { paint, plain, tell } from "./terminal.ts";

const MAX_LINES = 6;
const MAX_LINE_LENGTH = 160;

/** Findings are shown at the start, by their paths on this machine; and nobody asked for the default tools. */
const QUIET_NOTICES = ["agent_files", "default_tool_unavailable"];

/** Shows a run's events on stderr as they happen. The answer is left for stdout. */
export function progressPrinter(): (event: RunEvent) => void {
  const hostsShown = new Set<string>();
  const denied = new Set<string>();
  return (event) => {
    if (deniesCall(event)) denied.add(event.call_id);
    // The result of a denied call only repeats the verdict.
    if (event.type === "tool_result" && denied.delete(event.result.call_id)) return;
    if (event.type !== "egress") return show(event);
    const why = event.reason ? ` (${event.reason})` : "";
    const line = event.allowed ? `  network: ${event.host}` : `  blocked: ${event.host}${why}`;
    if (!hostsShown.has(line)) tell(paint(event.allowed ? "dim" : "yellow", plain(line)));
    hostsShown.add(line);
  };
}

function show(event: RunEvent<Exclude<EventType, "egress">>): void {
  switch (event.type) {
    case "tool_proposed":
    case "tool_started":
      if (opensCall(event)) tell(`${paint("cyan", ">")} ${callText(event.call)}`);
      break;
    case "reply":
      for (const part of event.parts) if (part.type === "thought") showThought(part.text);
      if (toolCallsOf(event.parts).length > 0 && textOf(event.parts).trim()) tell(plain(textOf(event.parts).trim()));
      break;
    case "tool_result": {
      const { name, content, is_error } = event.result;
      const text = textOf(content);
      // The other tools return only the file or skill that was just named.
      const isCommand = builtInTool(name)?.display({}).kind === "execute";
      if ((is_error || isCommand) && text.trim()) tell(paint(is_error ? "red" : "dim", excerpt(text, "  | ")));
      break;
    }
    case "hook":
      showVerdict(event);
      break;
    case "compaction": {
      const [before, after] = [event.before, event.after].map((tokens) => tokens.toLocaleString("en"));
      warn(`The conversation was compacted from about ${before} tokens to ${after}.`);
      break;
    }
    case "nudge":
      if (!event.aside) warn(`Berth told the model: ${event.text}`);
      break;
    case "retry":
      warn(`${event.reason} Trying again.`);
      break;
    case "notice":
      if (!QUIET_NOTICES.includes(event.code)) warn(event.message);
      break;
    default:
      // The terminal does not show these as progress.
      event.type satisfies "input" | "agent" | "accrued" | "delta" | "tool_requested" | "spend" | "finished";
  }
}

function showVerdict({ phase, decision, group, tool, reason, error }: HookVerdict): void {
  const cause = excerpt(error ?? reason ?? "no reason given", "  ").trimStart();
  if (phase === "pre" && decision === "deny") {
    tell(`  ${paint("yellow", "denied")} by hook ${plain(group)}${error ? ", which failed" : ""}: ${cause}`);
  } else if (error) warn(`Hook ${group} failed, and did not stop ${tool}: ${cause}`);
}

export function showThought(text: string): void {
  if (text.trim()) tell(paint(["dim", "italic"], excerpt(text, "  ")));
}

export function warn(message: string): void {
  tell(`${paint("yellow", "note:")} ${plain(message)}`);
}

export function callText(call: ToolCall): string {
  const label = builtInTool(call.name)?.display(call.arguments).language ?? call.name;
  return `${paint("bold", plain(label))} ${excerpt(subjectOf(call), "  ").trimStart()}`;
}

function excerpt(text: string, indent: string): string {
  const lines = plain(text).trim().split("\n");
  const shown = lines
    .slice(0, MAX_LINES)
    .map((line) => (line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line));
  if (lines.length > MAX_LINES) shown.push(`… ${lines.length - MAX_LINES} more lines`);
  return shown.map((line) => indent + line).join("\n");
}
