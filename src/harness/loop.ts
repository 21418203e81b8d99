import { CONTEXT_TOO_LONG, type Model, ModelError, type ModelRequest } from "../models/model.ts";
import { NO_TOKENS, type ToolCall } from "../protocol/conversation.ts";
import type { Emit, Outcome } from "../protocol/events.ts";
import type { RunError } from "../protocol/interaction.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { askModel } from "./ask-model.ts";
import type { Budget } from "./budget.ts";
import { CallMeter } from "./call-meter.ts";
import { callTool, specOf, type Toolbox } from "./call-tool.ts";
import { Compactor } from "./compaction/compactor.ts";
import { ContextGauge } from "./context-gauge.ts";
import { failedResult, type History, UNANSWERED } from "./history.ts";
import { Pause, paused } from "./pause.ts";
import { NUDGE, Repetition, STUCK } from "./repetition.ts";

const OUTPUT_LIMIT: RunError = { code: "output_limit", message: "The reply reached the model's output limit." };
const WINDOW_FULL: RunError = { code: "output_limit", message: "The reply filled the model's context window." };

/** It is told of each call that Berth runs itself, hooks included, so that it can take checkpoints between them. */
export interface StepWatcher {
  beforeStep(): Promise<void>;
  afterStep(): void;
}

export interface Run extends Toolbox {
  model: Model;
  system: string;
  history: History;
  budget: Budget;
  /** The conversation is compacted at this many tokens. */
  compactAt: number;
  /** It is awaited only when a tool needs it, so that the sandbox starts during the first model call. */
  sandbox: Promise<Sandbox>;
  steps?: StepWatcher;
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
  const caller = { model, budget, emit, signal };
  const compactor = new Compactor(run.compactAt, { ...caller, history, gauge });
  const nextRequest = (): ModelRequest => ({ system, tools, messages: history.messages });
  let cutShort = OUTPUT_LIMIT;

  async function callModel(): Promise<void> {
    compactor.fit(await model.servedWindow?.(nextRequest(), signal));
    if (compactor.isDue(nextRequest())) await compactor.compact(nextRequest());
    const request = nextRequest();
    const { cutBy, filledWindow } = await askModel(caller, request, { input: gauge.cost(request) }, (reply) => {
      const { parts, usage, usageEstimated, truncated } = reply;
      gauge.observe(request, usage);
      if (reply.filledWindow && compactor.makeRoom(request, usage)) {
        return { type: "retry", reason: WINDOW_FULL.message, usage };
      }
      compactor.relax();
      return { type: "reply", parts, usage, estimated: usageEstimated, truncated: truncated || undefined };
    });
    cutShort = cutBy ?? (filledWindow ? WINDOW_FULL : OUTPUT_LIMIT);
  }

  for (;;) {
    await runCalls({ ...run, emit });
    if (history.calls("requested").length > 0) return { status: "requires_action" };
    if (history.ending === "answered") return { status: "completed" };
    signal.throwIfAborted();
    if (repetition.advice === "pause") return paused({ code: "loop_detected", message: STUCK });
    if (repetition.advice === "nudge") await emit({ type: "nudge", text: NUDGE });
    if (history.ending) {
      const { tokens, reason } = await budget.allow({ input: gauge.cost(nextRequest()) });
      return paused(tokens === 0 ? reason : cutShort);
    }
    try {
      await callModel();
    } catch (error) {
      if (error instanceof Pause) return paused(error.reason);
      const isTooLong = error instanceof ModelError && error.code === CONTEXT_TOO_LONG;
      if (!isTooLong || !compactor.tighten(nextRequest())) throw error;
      await emit({
        type: "retry",
        reason: "The conversation does not fit the model's context window.",
        usage: NO_TOKENS,
      });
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
    await run.steps?.beforeStep();
    signal.throwIfAborted();
    await callTool(call, run, { sandbox, signal, emit, meter: new CallMeter(run) });
    run.steps?.afterStep();
  }
  for (const call of history.calls("waiting")) {
    signal.throwIfAborted();
    await emit({ type: "tool_requested", call });
  }
}
