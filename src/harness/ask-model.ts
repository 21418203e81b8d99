import type { Model, ModelRequest, Reply } from "../models/model.ts";
import type { TokenUsage } from "../protocol/conversation.ts";
import type { Emit, RunEvent } from "../protocol/events.ts";
import type { RunError } from "../protocol/interaction.ts";
import type { Budget, Need } from "./budget.ts";
import { CallMeter } from "./call-meter.ts";

/** A row for each token would cost more than it shows. */
const GATHER_MS = 50;

export interface Caller {
  model: Model;
  budget: Budget;
  emit: Emit;
  signal: AbortSignal;
}

/**
 * Makes one model call, within the budget. A reply's text is emitted as it arrives. `eventOf` says what the reply is
 * stored as, and `cutBy` tells if the budget ended it.
 */
export async function askModel(
  caller: Caller,
  request: ModelRequest,
  need: Need,
  eventOf: (reply: Reply) => RunEvent & { usage: TokenUsage },
): Promise<Reply & { cutBy?: RunError }> {
  const { model, emit, signal } = caller;
  const meter = new CallMeter(caller, need);
  const { tokens } = await meter.allowance();
  const maxOutputTokens = Math.min(tokens, request.maxOutputTokens ?? tokens);
  const deltas = new Deltas(emit);
  try {
    for await (const chunk of model.stream({ ...request, maxOutputTokens }, signal, meter)) {
      if ("text" in chunk) {
        if (!request.purpose) await deltas.add(chunk.type, chunk.text);
        continue;
      }
      await deltas.flush();
      if (chunk.type === "reply") {
        await meter.settle(eventOf(chunk.reply));
        return { ...chunk.reply, cutBy: meter.cutBy };
      }
      await meter.settle(request.purpose ? { type: "spend", usage: chunk.usage, error: "retried" } : chunk);
    }
    throw new Error(`${model.name} ended its stream with no reply.`);
  } catch (error) {
    await deltas.flush().finally(() => meter.fail(error));
    throw error;
  }
}

/** Gathers the pieces of a reply into fewer events. */
class Deltas {
  private gathered: { kind: "text" | "thought"; text: string; timer: NodeJS.Timeout } | undefined;
  private written = Promise.resolve();

  constructor(private readonly emit: Emit) {}

  async add(kind: "text" | "thought", text: string): Promise<void> {
    if (kind !== this.gathered?.kind) await this.flush();
    if (this.gathered) this.gathered.text += text;
    // A write that fails in the timer is thrown by the next flush that is awaited.
    else if (text) this.gathered = { kind, text, timer: setTimeout(() => this.flush().catch(() => {}), GATHER_MS) };
  }

  flush(): Promise<void> {
    if (!this.gathered) return this.written;
    const { kind, text, timer } = this.gathered;
    this.gathered = undefined;
    clearTimeout(timer);
    this.written = this.written.then(() => this.emit({ type: "delta", kind, text }));
    return this.written;
  }
}
