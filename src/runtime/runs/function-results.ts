import { compareText } from "../../bundle/text.ts";
import type { ToolResult } from "../../protocol/conversation.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Input } from "../../protocol/input.ts";
import { isRecord } from "../../protocol/json.ts";
import { sha256 } from "../../protocol/sha256.ts";
import type { EventLog } from "../../store/event-log.ts";
import type { Answer, InteractionRecord, InteractionStore } from "../../store/interaction-store.ts";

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

/** Undefined for an input that answers no call. The order of the results, and of their keys, does not matter. */
export function answerDigest({ content, results }: Input): string | undefined {
  if (results.length === 0) return undefined;
  const texts = results.map((result) =>
    JSON.stringify(result, (key, value) => (key === "text" ? withSortedKeys(value) : value)),
  );
  return sha256(JSON.stringify([content, texts.sort()]));
}

/** A result that is an object has become JSON text. Other text, in which parsing could round a number, stays as it is. */
function withSortedKeys(text: string): string {
  const sorted = (_: string, value: unknown): unknown =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => compareText(a, b))) : value;
  try {
    const value = JSON.parse(text);
    return JSON.stringify(value) === text ? JSON.stringify(value, sorted) : text;
  } catch {
    return text;
  }
}

/** The run that this same input started before. Any other input is refused, since the work after a call runs once. */
export async function repeatAnswer(
  store: InteractionStore,
  parent: InteractionRecord,
  earlier: Answer,
  input: Input,
): Promise<InteractionRecord> {
  const run = await store.find(parent.project, earlier.id);
  if (run && earlier.digest === answerDigest(input)) {
    await store.countClient(parent.id, 1);
    return run;
  }
  const rest = run
    ? `with other results. To correct them, send text with "previous_interaction_id": "${run.id}".`
    : "which was deleted or not stored. To go on, send text in place of the results.";
  throw new BerthError(
    "already_exists",
    `The calls of "${parent.id}" were already answered by "${earlier.id}", ${rest}`,
  );
}

function invalid(message: string): BerthError {
  return new BerthError("invalid_request", message);
}
