import { failedResult, UNANSWERED } from "../../harness/history.ts";
import { textTokens } from "../../models/tokens.ts";
import { NO_TOKENS, type ToolCall } from "../../protocol/conversation.ts";
import type { RunEvent } from "../../protocol/events.ts";
import type { EventLog } from "../../store/event-log.ts";

/** Reads what a run's last owner left half done. The `closing` events finish it. */
export async function unfinishedWork(log: EventLog, id: string): Promise<{ resumes: number; closing: RunEvent[] }> {
  let resumes = 0;
  let isMidReply = false;
  let accrued: RunEvent<"accrued"> | undefined;
  let shown = { text: 0, thought: 0 };
  let proposed: ToolCall | undefined;
  for await (const event of log.read(id, await log.lastSeq(id, ["reply", "tool_result", "compaction"]))) {
    // A run that only waited in the queue cannot have been the cause.
    if (event.type === "agent") resumes += 1;
    if (event.type === "delta" || event.type === "retry") isMidReply = event.type === "delta";
    if (event.type === "delta") shown[event.kind] += textTokens(event.text);
    if (event.type === "accrued") accrued = event;
    if ("usage" in event) [accrued, shown] = [undefined, { text: 0, thought: 0 }];
    if (event.type === "tool_proposed") proposed = event.call;
    if (event.type === "tool_started") proposed = undefined;
  }

  const closing: RunEvent[] = [];
  if (accrued) {
    const { estimate, model } = accrued;
    // Deltas are stored more often than the estimate.
    const written = {
      output: Math.max(estimate.output, shown.text),
      thought: Math.max(estimate.thought, shown.thought),
    };
    closing.push({ type: "spend", usage: { ...estimate, ...written }, model, error: "interrupted" });
  }
  if (isMidReply) closing.push({ type: "retry", reason: "Berth was stopped during the reply.", usage: NO_TOKENS });
  if (proposed) closing.push({ type: "tool_result", result: failedResult(proposed, UNANSWERED.waiting) });
  return { resumes, closing };
}
