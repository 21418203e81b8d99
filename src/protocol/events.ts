import type { Message, Part, ReplyPart, TokenUsage, ToolCall, ToolResult } from "./conversation.ts";
import { NO_TOKENS } from "./conversation.ts";
import type { RunError, Status } from "./interaction.ts";

export interface Outcome {
  status: Exclude<Status, "in_progress">;
  error?: RunError;
  /** Only older logs have this. It is the cost of a model call that failed for good. */
  usage?: TokenUsage;
}

/** A notice tells the user something, and does not stop the run. */
export interface Notice {
  code: string;
  message: string;
}

/** The proxy decides on each connection or, where it sees inside, each request. No query or secret is kept. */
export interface EgressDecision {
  host: string;
  port: number;
  allowed: boolean;
  method?: string;
  path?: string;
  /** Says why it was refused. */
  reason?: string;
  /** Says whether a secret was added. */
  injected?: boolean;
}

/** Names an MCP tool's server, and the tool on that server. */
export interface McpOrigin {
  server: string;
  tool: string;
}

export interface OpenedCall {
  call: ToolCall;
  mcp?: McpOrigin;
}

/** This is what one hook handler said about one call. */
export interface HookVerdict {
  call_id: string;
  tool: string;
  phase: "pre" | "post";
  group: string;
  /** This is the command line, or the URL without its query. */
  handler: string;
  decision: "allow" | "deny";
  reason?: string;
  /** Says why the handler gave no verdict. */
  error?: string;
}

/** A memo stands in for the part of a conversation that was compacted. */
export interface Memo {
  summary: string;
  /** These are the user's own messages, oldest first. */
  tasks: Part[][];
  skills: { name: string; text: string }[];
}

/** Only the type checker sees `payload`. */
type Declaration<Payload, InHistory> = { payload?: Payload; inHistory: InHistory; hasUsage?: true };
/** The type checker demands this argument for a payload with `usage`, and refuses it for any other. */
type UsageFlag<Payload> = Payload extends { usage: TokenUsage } ? [{ hasUsage: true }] : [];

/** The model's history is rebuilt from the `inHistory` events. It never sees the `logOnly` ones. */
const inHistory = <P>(...[flag]: UsageFlag<P>): Declaration<P, true> => ({ ...flag, inHistory: true });
const logOnly = <P>(...[flag]: UsageFlag<P>): Declaration<P, false> => ({ ...flag, inHistory: false });

/** A run puts out only these. Steps, streams, history and the terminal are views of them. They are a stored format. */
const EVENTS = {
  /** The user speaks. `results` answer the client functions that the last interaction called. */
  input: inHistory<{ content: Part[]; results?: ToolResult[] }>(),
  /** This agent is about to run. */
  agent: logOnly<{ digest: string; version?: string }>(),
  /** The model call under way has cost this so far. The next event with `usage` includes it all, and settles it. */
  accrued: logOnly<{ estimate: TokenUsage; model?: string }>(),
  /** The next piece of the reply has arrived. */
  delta: logOnly<{ kind: "text" | "thought"; text: string }>(),
  /** The deltas since the last reply are void. */
  retry: logOnly<{ reason: string; usage: TokenUsage }>({ hasUsage: true }),
  /** The model has replied. The usage is `estimated` when the provider reported none, or an impossible one. */
  reply: inHistory<{ parts: ReplyPart[]; usage: TokenUsage; estimated?: boolean; truncated?: boolean }>({
    hasUsage: true,
  }),
  /** Hooks are asked about a call. It has not run unless `tool_started` follows. */
  tool_proposed: logOnly<OpenedCall>(),
  /** The tool is about to run, so a call that has this and no result has an unknown outcome. */
  tool_started: inHistory<OpenedCall & { proposed?: true }>(),
  /** The client must answer this call. */
  tool_requested: inHistory<{ call: ToolCall }>(),
  tool_result: inHistory<{ result: ToolResult }>(),
  hook: logOnly<HookVerdict>(),
  /** Berth itself speaks to the model. An `aside` repeats a notice, and may come at any point of the conversation. */
  nudge: inHistory<{ text: string; aside?: true }>(),
  /** A model call added no reply: it was a summary, a search by another `model`, or it ended in an `error`. */
  spend: logOnly<{ usage: TokenUsage; model?: string; error?: string }>({ hasUsage: true }),
  /** This replaces the whole history. `before` and `after` are its rough sizes in tokens. */
  compaction: inHistory<{ memo: Memo; recent: Message[]; before: number; after: number }>(),
  egress: logOnly<EgressDecision>(),
  notice: logOnly<Notice>(),
  finished: logOnly<Outcome>(),
};

type Events = typeof EVENTS;
export type EventType = keyof Events;
export type RunEvent<Type extends EventType = EventType> = {
  [Each in Type]: { type: Each } & NonNullable<Events[Each]["payload"]>;
}[Type];
type HistoryType = { [Type in EventType]: Events[Type]["inHistory"] extends true ? Type : never }[EventType];

export function eventTypesWith(flag: "inHistory" | "hasUsage"): EventType[] {
  return (Object.keys(EVENTS) as EventType[]).filter((type) => EVENTS[type][flag]);
}

export function isInHistory(event: RunEvent): event is RunEvent<HistoryType> {
  return EVENTS[event.type].inHistory;
}

/** `seq` counts from 1 within a run; `at` is in milliseconds since the epoch. */
export type LoggedEvent = RunEvent & { seq: number; at: number };

export type Emit = (event: RunEvent) => Promise<void>;

export function usageOf(event: RunEvent): TokenUsage {
  return ("usage" in event && event.usage) || NO_TOKENS;
}

/** Adds an event's tokens to a total. An event with no usage gives back the same object. */
export function addUsage(total: TokenUsage, event: RunEvent): TokenUsage {
  const usage = usageOf(event);
  if (usage === NO_TOKENS) return total;
  const sum = (kind: keyof TokenUsage): number => total[kind] + usage[kind];
  return { input: sum("input"), cached: sum("cached"), output: sum("output"), thought: sum("thought") };
}

/** Says whether this is the first event of a call that Berth handles itself, be it denied or run. */
export function opensCall(event: RunEvent): event is RunEvent<"tool_proposed" | "tool_started"> {
  return event.type === "tool_proposed" || (event.type === "tool_started" && !event.proposed);
}

export function deniesCall(event: RunEvent): event is RunEvent<"hook"> & { phase: "pre"; decision: "deny" } {
  return event.type === "hook" && event.phase === "pre" && event.decision === "deny";
}
