import type { ToolResult } from "../../protocol/conversation.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Input } from "../../protocol/input.ts";
import type { EventLog } from "../../store/event-log.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";

/** Pairs a client's results with the calls that the parent left open. All must be answered, each once. */
export async function matchResults(
  events: EventLog,
  parent: InteractionRecord | undefined,
  results: Input["results"],
): Promise<ToolResult[] | undefined> {
  if (results.length === 0) return undefined;
  if (parent?.status !== "requires_action") {
    throw invalid('A function_result needs the "previous_interaction_id" of a run whose status is requires_action.');
  }
  const requested = await events.ofTypes(parent.id, ["tool_requested"]);
  const open = new Map(
    requested.flatMap((event) => (event.type === "tool_requested" ? [[event.call.id, event.call.name]] : [])),
  );
  const ids = [...open.keys()].join(", ");
  const matched = results.map((result) => {
    const name = open.get(result.call_id);
    if (!name)
      throw invalid(`The call "${result.call_id}" is unknown or answered twice. Answer each of these once: ${ids}.`);
    open.delete(result.call_id);
    return { ...result, name };
  });
  if (open.size > 0) throw invalid(`Send all results together. These calls have none: ${[...open.keys()].join(", ")}.`);
  return matched;
}

function invalid(message: string): BerthError {
  return new BerthError("invalid_request", message);
}
