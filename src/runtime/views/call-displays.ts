import { builtInTool } from "../../harness/tools/built-in.ts";
import type { LoggedEvent } from "../../protocol/events.ts";

/** Adds `display` to a reply's calls, because the console cannot import the tools. It is never stored. */
export function withCallDisplays(event: LoggedEvent): LoggedEvent {
  if (event.type !== "reply") return event;
  const parts = event.parts.map((part) =>
    part.type === "tool_call" ? { ...part, display: builtInTool(part.name)?.display(part.arguments) } : part,
  );
  return { ...event, parts };
}
