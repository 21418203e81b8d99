import type { Socket } from "node:net";
import { pipeline } from "node:stream";
import { decode, encode, RECURSION_AVAILABLE, RECURSION_DESIRED } from "dns-packet";
import { GATEWAY_ADDRESS } from "./messages.ts";

const LENGTH_BYTES = 2;

/** Every name has the gateway's address and nothing else, so no query leaves. What is no query gets no answer. */
export function answerQuery(packet: Buffer): Buffer | undefined {
  try {
    const { type, id, questions: [question] = [] } = decode(packet);
    if (type !== "query" || !question) return undefined;
    return encode({
      type: "response",
      id,
      flags: RECURSION_DESIRED | RECURSION_AVAILABLE,
      questions: [question],
      answers: question.type === "A" ? [{ type: "A", name: question.name, ttl: 60, data: GATEWAY_ADDRESS }] : [],
    });
  } catch {
    return undefined;
  }
}

/** Over TCP, each packet follows its length. */
export function answerStream(socket: Socket): void {
  async function* answers(): AsyncGenerator<Buffer> {
    let pending = Buffer.alloc(0);
    for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
      pending = Buffer.concat([pending, chunk]);
      while (pending.length >= LENGTH_BYTES && pending.length >= LENGTH_BYTES + pending.readUInt16BE()) {
        const end = LENGTH_BYTES + pending.readUInt16BE();
        const answer = answerQuery(pending.subarray(LENGTH_BYTES, end));
        if (!answer) return;
        pending = pending.subarray(end);
        yield Buffer.concat([Buffer.of(answer.length >> 8, answer.length), answer]);
      }
    }
  }
  pipeline(answers, socket, () => socket.destroy());
}
