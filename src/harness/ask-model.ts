import type { Model, ModelRequest, Reply } from "../models/model.ts";
import type { Emit } from "../protocol/events.ts";

/** A row for each token would cost more than it shows. */
const GATHER_MS = 50;

/** One model turn. Its text is emitted as it arrives, and the whole reply last. */
export async function askModel(model: Model, request: ModelRequest, emit: Emit, signal: AbortSignal): Promise<Reply> {
  let gathered: { kind: "text" | "thought"; text: string; timer: NodeJS.Timeout } | undefined;
  let written = Promise.resolve();

  function flush(): Promise<void> {
    if (!gathered) return written;
    const { kind, text, timer } = gathered;
    gathered = undefined;
    clearTimeout(timer);
    written = written.then(() => emit({ type: "delta", kind, text }));
    return written;
  }

  try {
    for await (const chunk of model.stream(request, signal)) {
      if (chunk.type !== gathered?.kind) await flush();
      if (chunk.type === "reply") {
        const { parts, usage, usageEstimated, truncated } = chunk.reply;
        await emit({ type: "reply", parts, usage, estimated: usageEstimated, truncated: truncated || undefined });
        return chunk.reply;
      }
      if (chunk.type === "retry") await emit(chunk);
      else if (gathered) gathered.text += chunk.text;
      else if (chunk.text) {
        // A write that fails here is thrown by the next flush that is awaited.
        const timer = setTimeout(() => flush().catch(() => {}), GATHER_MS);
        gathered = { kind: chunk.type, text: chunk.text, timer };
      }
    }
    throw new Error(`${model.name} ended its stream with no reply.`);
  } finally {
    await flush();
  }
}
