import type { Model } from "../models/model.ts";
import { toolCallsOf } from "../protocol/conversation.ts";
import type { Emit, Outcome } from "../protocol/events.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { askModel } from "./ask-model.ts";
import type { Budget } from "./budget.ts";
import { callTool, specOf } from "./call-tool.ts";
import type { History } from "./history.ts";
import type { Tool } from "./tool.ts";

export interface Run {
  model: Model;
  system: string;
  tools: readonly Tool[];
  history: History;
  budget: Budget;
  /** Awaited only when a tool needs it, so that the sandbox starts during the first model call. */
  sandbox: Promise<Sandbox>;
  emit: Emit;
  signal: AbortSignal;
}

/** Asks the model and runs its calls until it answers or the budget is spent. */
export async function runLoop(run: Run): Promise<Outcome> {
  const { model, system, tools, history, budget, signal } = run;
  const specs = tools.map(specOf);
  const emit: Emit = async (event) => {
    await run.emit(event);
    history.apply(event);
    budget.apply(event);
  };

  while (budget.remaining > 0) {
    signal.throwIfAborted();
    const request = { system, tools: specs, messages: [...history.messages], maxOutputTokens: budget.remaining };
    const reply = await askModel(model, request, emit, signal);
    const calls = toolCallsOf(reply.parts);
    if (calls.length === 0 && !reply.truncated) return { status: "completed" };
    if (calls.length === 0 && budget.remaining > 0) {
      return paused("output_limit", "The reply reached the model's output limit.");
    }

    for (const call of calls) {
      const sandbox = await run.sandbox;
      signal.throwIfAborted();
      await emit({ type: "tool_started", call });
      const output = await callTool(call, tools, { sandbox, signal });
      await emit({ type: "tool_result", result: { call_id: call.id, name: call.name, ...output } });
    }
  }
  return paused("budget_exceeded", `The run used its budget of ${budget.limit} tokens.`);
}

function paused(code: string, cause: string): Outcome {
  return { status: "incomplete", error: { code, message: `${cause} A follow-up goes on from here.` } };
}
