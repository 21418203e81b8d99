import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { Mutex } from "async-mutex";
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { type Message, type ReplyPart, textOf, toolCallsOf } from "../protocol/conversation.ts";
import { BerthError, messageOf } from "../protocol/errors.ts";
import { sha256 } from "../protocol/sha256.ts";
import { decodeBytes } from "../protocol/text-file.ts";
import { type Model, ModelError, type Reply } from "./model.ts";
import { replyOf, streamReply, type Turn, TurnSchema } from "./scripted.ts";

const recordingSchema = z.strictObject({
  version: z.literal(1, "this Berth reads recordings of version 1"),
  model: z.string().min(1),
  turns: z.array(TurnSchema).min(1, "expected at least one turn"),
});
type Recording = z.infer<typeof recordingSchema>;

/** Wraps a model so that `file` holds all its turns so far, whenever the process stops. */
export function recordTo(file: string, model: Model): Model {
  const recording: Recording = { version: 1, model: model.name, turns: [] };
  const writes = new Mutex();
  return observed(model, (turn) => {
    recording.turns.push(turn);
    // One write at a time, or an older one could land last.
    return writes.runExclusive(() => writeRecording(file, recording));
  });
}

/** The same model, which tells of each turn of the conversation before it passes it on. */
export function observed(model: Model, onTurn: (turn: Turn) => void | Promise<void>): Model {
  return {
    name: model.name,
    contextWindow: model.contextWindow,
    servedWindow: model.servedWindow?.bind(model),
    async *stream(request, signal, meter) {
      for await (const chunk of model.stream(request, signal, meter)) {
        // A reply that filled the window is asked for again, after a compaction.
        if (chunk.type === "reply" && !request.purpose && !chunk.reply.filledWindow)
          await onTurn(recordedTurn(chunk.reply));
        yield chunk;
      }
    },
  };
}

export async function replayFrom(file: string): Promise<Model> {
  return replayOf(await readRecording(file), file);
}

/**
 * A model that plays a recording. Its place is kept in the conversation, on the parts that it played: a new
 * conversation, or one that has not met this recording, starts at the first turn, and a follow-up goes on.
 */
export function replayOf({ model, turns }: { model: string; turns: Turn[] }, file: string): Model {
  const recording = sha256(JSON.stringify(turns)).slice(0, 16);
  return {
    name: `replay/${model}`,
    async *stream(request, signal) {
      // When a compaction comes depends on the tools' output, so summaries are not part of a recording.
      if (request.purpose) return yield* streamReply(replyOf({ text: "(A replay keeps no notes.)" }, request), signal);
      const played = turnsPlayed(request.messages, recording);
      const next = turns[played];
      if (!next) {
        throw new ModelError(
          "out_of_range",
          `The recording ${file} ends after turn ${played}, and this conversation needs another. ` +
            "Start a new conversation, add a turn to the file, or run with a model in place of --replay.",
        );
      }
      const reply = replyOf(next, request);
      const parts: ReplyPart[] = reply.parts.length > 0 ? reply.parts : [{ type: "text", text: "" }];
      const metadata = { replay: { recording, played: played + 1 } };
      yield* streamReply({ ...reply, parts: parts.map((part) => ({ ...part, metadata })) }, signal);
    },
  };
}

function turnsPlayed(messages: readonly Message[], recording: string): number {
  const marks = messages.flatMap((message) => (message.role === "model" ? message.parts : []));
  const last = marks.findLast((part) => part.metadata?.replay?.recording === recording);
  return Number(last?.metadata?.replay?.played ?? 0);
}

function recordedTurn({ parts, usage, truncated }: Reply): Turn {
  const thought = parts.map((part) => (part.type === "thought" ? part.text : "")).join("");
  const calls = toolCallsOf(parts).map((part) => ({ name: part.name, arguments: part.malformed ?? part.arguments }));
  return {
    thought: thought || undefined,
    text: textOf(parts) || undefined,
    calls: calls.length > 0 ? calls : undefined,
    usage: { input: usage.input, cached: usage.cached, output: usage.output, thought: usage.thought },
    truncated: truncated || undefined,
  };
}

async function writeRecording(file: string, recording: Recording): Promise<void> {
  const draft = `${file}.${randomUUID()}.tmp`;
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(draft, `${JSON.stringify(recording, null, 2)}\n`);
    await rename(draft, file).finally(() => rm(draft, { force: true }));
  } catch (cause) {
    const message = `Cannot write the recording ${file}: ${messageOf(cause)}. Give --record a file that you can write.`;
    throw new ModelError("failed_precondition", message, { cause });
  }
}

async function readRecording(file: string): Promise<Recording> {
  try {
    return recordingSchema.parse(JSON.parse(decodeBytes(await readFile(file))));
  } catch (cause) {
    const problem =
      cause instanceof z.ZodError
        ? cause.issues.map((issue) => `${toDotPath(issue.path) || "top level"}: ${issue.message}`).join("; ")
        : messageOf(cause);
    const message = `Cannot replay ${file}: ${problem}. Correct the file, or make one with --record.`;
    throw new BerthError("invalid_request", message, { cause });
  }
}
