import { costOf, NO_TOKENS, type ToolCall, textOf, toolCallsOf } from "../../protocol/conversation.ts";
import { addUsage, deniesCall, type LoggedEvent, type Outcome, opensCall } from "../../protocol/events.ts";

/** This is what an agent did, according to its events. */
export interface Conduct {
  outcome: Outcome;
  /** This is the last reply of the last turn. */
  answer: string;
  tools: string[];
  skills: string[];
  /** Blocked hosts are included. */
  hosts: string[];
  denials: number;
  tokens: number;
}

export function conductOf(events: LoggedEvent[]): Conduct {
  const [tools, skills, hosts, denied] = [new Set<string>(), new Set<string>(), new Set<string>(), new Set<string>()];
  const conduct = { outcome: { status: "failed" } as Outcome, answer: "" };
  for (const event of events) {
    if (event.type === "input") conduct.answer = "";
    if (event.type === "reply") conduct.answer = textOf(event.parts).trim();
    if (event.type === "finished") conduct.outcome = { status: event.status, error: event.error };
    if (event.type === "egress") hosts.add(event.host);
    if (deniesCall(event)) denied.add(event.call_id);
    if (!opensCall(event) && event.type !== "tool_requested") continue;
    tools.add("mcp" in event && event.mcp ? `${event.mcp.server}:${event.mcp.tool}` : event.call.name);
    if (event.call.name === "use_skill") skills.add(skillKey(String(event.call.arguments.name)));
  }
  return {
    ...conduct,
    tools: [...tools].sort(),
    skills: [...skills].sort(),
    hosts: [...hosts].sort(),
    denials: denied.size,
    tokens: costOf(events.reduce(addUsage, NO_TOKENS)),
  };
}

/** Lists the answers of the turns before the last. */
export function earlierAnswers(events: LoggedEvent[]): string[] {
  const answers: string[] = [];
  let reply = "";
  for (const event of events.slice(0, -1)) {
    if (event.type === "reply") reply = textOf(event.parts).trim();
    if (event.type === "finished" && event.status === "completed") answers.push(reply);
  }
  return answers;
}

/** Lists the calls that ended in an error, each with its place among all that the model made. */
export function failedCalls(events: LoggedEvent[]): { place: number; call: ToolCall }[] {
  const failed = new Set(
    events.flatMap((event) => (event.type === "tool_result" && event.result.is_error ? event.result.call_id : [])),
  );
  return events
    .flatMap((event) => (event.type === "reply" ? toolCallsOf(event.parts) : []))
    .map((call, place) => ({ place, call }))
    .filter(({ call }) => failed.has(call.id));
}

/** `use_skill` finds a skill under any of these spellings. */
export function skillKey(name: string): string {
  return name
    .trim()
    .toLowerCase()
    .replace(/[\s_]+/g, "-");
}
