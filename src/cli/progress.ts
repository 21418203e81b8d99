import { type ToolCall, textOf, toolCallsOf } from "../protocol/conversation.ts";
import type { RunEvent } from "../protocol/events.ts";
import { paint, plain, tell } from "./terminal.ts";

const MAX_LINES = 6;
const MAX_LINE_LENGTH = 160;

/** Findings are shown at the start, by their paths on this machine; and nobody asked for the default tools. */
const QUIET_NOTICES = ["agent_files", "default_tool_unavailable"];

/** Shows a run's events on stderr as they happen. The answer is left for stdout. */
export function progressPrinter(): (event: RunEvent) => void {
  const hostsShown = new Set<string>();
  return (event) => {
    if (event.type !== "egress") return show(event);
    const line = event.allowed ? `  network: ${event.host}` : `  blocked: ${event.reason ?? event.host}`;
    if (!hostsShown.has(line)) tell(paint(event.allowed ? "dim" : "yellow", plain(line)));
    hostsShown.add(line);
  };
}

function show(event: RunEvent): void {
  switch (event.type) {
    case "reply":
      for (const part of event.parts) {
        if (part.type === "thought" && part.text.trim()) tell(paint(["dim", "italic"], excerpt(part.text, "  ")));
      }
      if (toolCallsOf(event.parts).length > 0 && textOf(event.parts).trim()) tell(plain(textOf(event.parts).trim()));
      break;
    case "tool_started":
      tell(`${paint("cyan", ">")} ${callText(event.call)}`);
      break;
    case "tool_result": {
      const { name, content, is_error } = event.result;
      const text = textOf(content);
      // What the other tools return is the file or skill that was just named.
      if ((is_error || name === "code_execution") && text.trim())
        tell(paint(is_error ? "red" : "dim", excerpt(text, "  | ")));
      break;
    }
    case "retry":
      warn(`${event.reason} Trying again.`);
      break;
    case "notice":
      if (!QUIET_NOTICES.includes(event.code)) warn(event.message);
      break;
  }
}

export function warn(message: string): void {
  tell(`${paint("yellow", "note:")} ${plain(message)}`);
}

function callText({ name, arguments: args }: ToolCall): string {
  const label = name === "code_execution" ? String(args.language ?? "bash") : name;
  const subject = args.code ?? args.path ?? args.name ?? args.urls ?? args.queries ?? JSON.stringify(args);
  return `${paint("bold", plain(label))} ${excerpt(String(subject), "  ").trimStart()}`;
}

function excerpt(text: string, indent: string): string {
  const lines = plain(text).trim().split("\n");
  const shown = lines
    .slice(0, MAX_LINES)
    .map((line) => (line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line));
  if (lines.length > MAX_LINES) shown.push(`… ${lines.length - MAX_LINES} more lines`);
  return shown.map((line) => indent + line).join("\n");
}
