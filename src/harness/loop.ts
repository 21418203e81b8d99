import { CONTEXT_TOO_LONG, type Model, ModelError } from "../models/model.ts";
import type { ToolCall } from "../protocol/conversation.ts";
import type { Emit, Outcome } from "../protocol/events.ts";
import type { RunError } from "../protocol/interaction.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { askModel } from "./ask-model.ts";
import type { Budget } from "./budget.ts";
import { callTool, specOf, type Toolbox } from "./call-tool.ts";
import { Compactor } from "./compaction/compactor.ts";
import { ContextGauge } from "./context-gauge.ts";
import { failedResult, type History, UNANSWERED } from "./history.ts";
import { NUDGE, Repetition, STUCK } from "./repetition.ts";

export interface Run extends Toolbox {
  model: Model;
  system: string;
  history: History;
  budget: Budget;
  /** In tokens. */
  compactAt: number;
  /** Awaited only when a tool needs it, so that the sandbox starts during the first model call. */
  sandbox: Promise<Sandbox>;
  emit: Emit;
  signal: AbortSignal;
}

/** Goes on from wherever the history stands, so a new run and one that is resumed after a crash are the same thing. */
export async function runLoop(run: Run): Promise<Outcome> {
  const { model, system, history, budget, signal } = run;
  const tools = [...run.tools.map(specOf), ...run.functions];
  const repetition = new Repetition();
  const emit: Emit = async (event) => {
    await run.emit(event);
    for (const view of [history, budget, repetition]) view.apply(event);
  };
  const gauge = new ContextGauge();
  const compactor = new Compactor(run.compactAt, { model, history, gauge, emit, signal });

  for (;;) {
    await runCalls({ ...run, emit });
    if (history.calls("requested").length > 0) return { status: "requires_action" };
    if (history.ending === "answered") return { status: "completed" };
    signal.throwIfAborted();
    if (repetition.advice === "pause") return paused({ code: "loop_detected", message: STUCK });
    if (repetition.advice === "nudge") await emit({ type: "nudge", text: NUDGE });

    const request = { system, tools, messages: history.messages };
    const isFirstCall = budget.isUntouched;
    let maxOutputTokens = await budget.allow(gauge.cost(request));
    if (typeof maxOutputTokens !== "number") return paused(maxOutputTokens);
    if (history.ending) return paused({ code: "output_limit", message: "The reply reached the model's output limit." });

    try {
      if (compactor.isDue(request)) {
        await compactor.compact(request);
        if (!isFirstCall) maxOutputTokens = await budget.allow(gauge.cost({ ...request, messages: history.messages }));
        if (typeof maxOutputTokens !== "number") return paused(maxOutputTokens);
      }
      const compacted = { ...request, messages: history.messages, maxOutputTokens };
      gauge.observe(compacted, (await askModel(model, compacted, emit, signal)).usage);
      compactor.relax();
    } catch (error) {
      const isTooLong = error instanceof ModelError && error.code === CONTEXT_TOO_LONG;
      if (!isTooLong || !compactor.tighten({ ...request, messages: history.messages })) throw error;
    }
  }
}

/** Berth's own calls run first; then the client is asked for the rest. */
async function runCalls(run: Run): Promise<void> {
  const { history, emit, signal } = run;
  const isClients = ({ name, malformed }: ToolCall): boolean =>
    malformed === undefined && run.functions.some((spec) => spec.name === name);

  // Only a crash leaves a call started. It may have acted, so it is never run again.
  for (const call of history.calls("started")) {
    await emit({ type: "tool_result", result: failedResult(call, UNANSWERED.started) });
  }
  for (const call of history.calls("waiting").filter((call) => !isClients(call))) {
    const sandbox = await run.sandbox;
    signal.throwIfAborted();
    await emit({ type: "tool_started", call, mcp: run.tools.find(({ name }) => name === call.name)?.mcp });
    const output = await callTool(call, run, { sandbox, signal, emit });
    await emit({ type: "tool_result", result: { call_id: call.id, name: call.name, ...output } });
  }
  for (const call of history.calls("waiting")) {
    signal.throwIfAborted();
    await emit({ type: "tool_requested", call });
  }
}

export function paused({ code, message }: RunError): Outcome {
  return { status: "incomplete", error: { code, message: `${message} A follow-up goes on from here.` } };
}
