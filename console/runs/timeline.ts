import type {
  CallDisplay,
  EgressDecision,
  HookVerdict,
  LoggedEvent,
  Outcome,
  Part,
  TokenUsage,
  ToolCall,
  ToolResult,
} from "../api/types.ts";

/** Equal decisions of the proxy are counted together. */
export type Traffic = Pick<EgressDecision, "host" | "allowed" | "reason" | "injected"> & { count: number };

interface Cost {
  /** Steps count from 0. */
  index: number;
  at: number;
  /** This is how long a tool or a compaction took. */
  ms?: number;
  /** A reply's first step carries the usage of the model call. */
  usage?: TokenUsage;
  modelMs?: number;
}

type Content =
  | { kind: "input"; content: Part[]; results: ToolResult[] }
  | { kind: "thought" | "text"; text: string }
  | {
      kind: "call";
      call: ToolCall & { display?: CallDisplay };
      state: "waiting" | "running" | "requested" | "ended";
      result?: ToolResult;
      hooks: HookVerdict[];
      traffic: Traffic[];
    }
  | { kind: "network"; traffic: Traffic[] }
  | { kind: "compaction"; before: number; after: number; summary: string }
  | { kind: "notice"; label: string; text: string };

export type Step = Cost & Content;
export type CallStep = Step & { kind: "call" };

export interface RunState {
  steps: Step[];
  traffic: Traffic[];
  tokens: number;
  digest?: string;
  outcome?: Outcome & { at: number };
}

/** Counts tokens as the server's budgets do. */
export function tokensOf({ input, cached, output, thought }: TokenUsage): number {
  return input - cached + output + thought;
}

export function isDenial({ phase, decision }: Pick<HookVerdict, "phase" | "decision">): boolean {
  return phase === "pre" && decision === "deny";
}

/** Folds a run's events into steps. A step that changes is replaced, so that React can skip all others. */
export class Timeline {
  /** This is the `seq` of the last event. */
  seq = 0;
  private readonly steps: Step[] = [];
  private readonly calls = new Map<string, number>();
  private readonly traffic = new Map<string, Traffic>();
  private readonly totals: Omit<RunState, "steps" | "traffic"> = { tokens: 0 };
  /** These are the steps that deltas have made since the last reply. */
  private drafts: number[] = [];
  private running: string | undefined;
  /** This is when the model could begin its next reply. */
  private askedAt = 0;

  state(): RunState {
    return { ...this.totals, steps: [...this.steps], traffic: [...this.traffic.values()] };
  }

  add(event: LoggedEvent): void {
    const { at } = event;
    this.seq = event.seq;
    if ("usage" in event && event.usage) this.totals.tokens += tokensOf(event.usage);
    switch (event.type) {
      case "input":
        this.push(at, { kind: "input", content: event.content, results: event.results ?? [] });
        break;
      case "agent":
        this.dropDrafts();
        this.totals.digest = event.digest;
        break;
      case "delta":
        this.addDelta(event);
        return;
      case "reply":
        this.addReply(event);
        break;
      case "retry":
        this.dropDrafts();
        this.push(at, { kind: "notice", label: "Retry", text: event.reason, usage: event.usage });
        break;
      case "tool_proposed":
      case "tool_started":
        if ("proposed" in event) break;
        this.running = event.call.id;
        this.changeCall(event.call.id, () => ({ state: "running", at }));
        break;
      case "tool_requested":
        this.changeCall(event.call.id, () => ({ state: "requested" }));
        break;
      case "tool_result":
        this.running = undefined;
        this.changeCall(event.result.call_id, (step) => ({ state: "ended", result: event.result, ms: at - step.at }));
        break;
      case "hook":
        this.changeCall(event.call_id, ({ hooks }) => ({ hooks: [...hooks, event] }));
        break;
      case "egress":
        this.addTraffic(event);
        return;
      case "compaction":
        this.push(at, {
          kind: "compaction",
          before: event.before,
          after: event.after,
          summary: event.memo.summary,
          ms: at - this.askedAt,
        });
        break;
      case "nudge":
        if (!event.aside) this.push(at, { kind: "notice", label: "Berth told the model", text: event.text });
        break;
      case "notice":
        // Nobody asked for the default tools, so a missing one would be said in every run.
        if (event.code !== "default_tool_unavailable")
          this.push(at, { kind: "notice", label: "Notice", text: event.message });
        return;
      case "finished":
        this.totals.outcome = event;
        break;
      default:
        // These add only to the total of tokens.
        event.type satisfies "accrued" | "spend";
        return;
    }
    this.askedAt = at;
  }

  private push(at: number, step: Content & Partial<Cost>): number {
    return this.steps.push({ ...step, at, index: this.steps.length }) - 1;
  }

  private changeCall(id: string, change: (step: CallStep) => Partial<CallStep>): void {
    const step = this.steps[this.calls.get(id) ?? -1];
    if (step?.kind === "call") this.steps[step.index] = { ...step, ...change(step) };
  }

  private addDelta({ at, kind, text }: LoggedEvent & { type: "delta" }): void {
    const draft = this.steps[this.drafts.at(-1) ?? -1];
    if (draft?.kind === kind) this.steps[draft.index] = { ...draft, text: draft.text + text };
    else this.drafts.push(this.push(at, { kind, text }));
  }

  /** What came between them, such as the traffic of a background process, moves up. */
  private dropDrafts(): void {
    const drafts = new Set(this.drafts);
    const later = this.steps.splice(this.drafts[0] ?? this.steps.length);
    for (const step of later) if (!drafts.has(step.index)) this.push(step.at, step);
    this.drafts = [];
  }

  private addReply({ at, parts, usage }: LoggedEvent & { type: "reply" }): void {
    this.dropDrafts();
    let cost: Partial<Cost> = { usage, modelMs: at - this.askedAt };
    for (const part of parts) {
      if (part.type === "tool_call") {
        const index = this.push(at, {
          kind: "call",
          call: part,
          state: "waiting",
          hooks: [],
          traffic: [],
          ...cost,
        });
        this.calls.set(part.id, index);
      } else if (part.text.trim()) this.push(at, { kind: part.type, text: part.text, ...cost });
      else continue;
      cost = {};
    }
  }

  private addTraffic(event: LoggedEvent & { type: "egress" }): void {
    const key = `${event.allowed} ${event.host}`;
    this.traffic.set(key, countedIn(this.traffic.get(key), event));
    const last = this.steps.at(-1);
    if (this.running) this.changeCall(this.running, ({ traffic }) => ({ traffic: withDecision(traffic, event) }));
    else if (last?.kind === "network") this.steps[last.index] = { ...last, traffic: withDecision(last.traffic, event) };
    else this.push(event.at, { kind: "network", traffic: withDecision([], event) });
  }
}

function countedIn(old: Traffic | undefined, { host, allowed, reason, injected }: EgressDecision): Traffic {
  return { host, allowed, reason, injected: injected || old?.injected, count: (old?.count ?? 0) + 1 };
}

function withDecision(traffic: Traffic[], decision: EgressDecision): Traffic[] {
  const index = traffic.findIndex(({ host, allowed }) => host === decision.host && allowed === decision.allowed);
  const counted = countedIn(traffic[index], decision);
  return index < 0 ? [...traffic, counted] : traffic.with(index, counted);
}
