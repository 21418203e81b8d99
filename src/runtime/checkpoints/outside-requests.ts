import type { OutsideRequest, Undo } from "../../protocol/checkpoint.ts";
import type { RunEvent } from "../../protocol/events.ts";
import { type EventLog, MAX_SEQ } from "../../store/event-log.ts";

export const MAX_LISTED_REQUESTS = 1000;
const READS = ["GET", "HEAD", "OPTIONS"];

/** What runs sent to the network after a step, other than reads. No undo can take it back. */
export async function outsideRequests(
  events: EventLog,
  runs: { id: string; afterStep: number }[],
): Promise<Pick<Undo, "requests" | "requests_cut">> {
  const requests = new Map<string, OutsideRequest>();
  let isCut = false;
  for (const { id, afterStep } of runs) {
    const ends = (await events.positions(id, ["tool_result"])).map(({ seq }) => seq);
    let done = afterStep;
    const fromSeq = afterStep === 0 ? 0 : (ends[afterStep - 1] ?? MAX_SEQ);
    for (const event of await events.ofTypes(id, ["egress", "tool_started", "notice"], fromSeq)) {
      while ((ends[done] ?? event.seq) < event.seq) done++;
      isCut ||= event.type === "notice" && event.code === "egress_log_limit";
      const sent = requestOf(event);
      if (!sent) continue;
      const request = { interaction_id: id, step: Math.min(done + 1, ends.length), ...sent };
      const key = JSON.stringify(request);
      const count = (requests.get(key)?.count ?? 0) + 1;
      if (count > 1 || requests.size < MAX_LISTED_REQUESTS) requests.set(key, { ...request, count });
      else isCut = true;
    }
  }
  return { requests: [...requests.values()], requests_cut: isCut || undefined };
}

function requestOf(event: RunEvent): Pick<OutsideRequest, "method" | "host" | "path"> | undefined {
  if (event.type === "tool_started" && event.mcp)
    return { method: "MCP", host: event.mcp.server, path: event.mcp.tool };
  if (event.type !== "egress" || !event.allowed) return undefined;
  const { method = "CONNECT", host, port, path } = event;
  return READS.includes(method)
    ? undefined
    : { method, host: [80, 443].includes(port) ? host : `${host}:${port}`, path };
}
