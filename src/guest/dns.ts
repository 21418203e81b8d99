import type { Socket } from "node:net";
import { pipeline } from "node:stream";
import { decode, encode, RECURSION_AVAILABLE, RECURSION_DESIRED } from "dns-packet";
import type { Resolve } from "./gateway.ts";

const LENGTH_BYTES = 2;

/** Every name has one of the guest's addresses and nothing else, so no query leaves. What is no query gets no answer. */
export async function answerQuery(packet: Buffer, resolve: Resolve): Promise<Buffer | undefined> {
  try {
    const { type, id, questions: [question] = [] } = decode(packet);
    if (type !== "query" || !question) return undefined;
    const { name } = question;
    return encode({
      type: "response",
      id,
      flags: RECURSION_DESIRED | RECURSION_AVAILABLE,
      questions: [question],
      answers: question.type === "A" ? [{ type: "A", name, ttl: 60, data: await resolve(name) }] : [],
    });
  } catch {
    return undefined;
  }
}

/** Over TCP, each packet follows its length. */
export function answerStream(socket: Socket, resolve: Resolve): void {
  async function* answers(): AsyncGenerator<Buffer> {
    let pending = Buffer.alloc(0);
    for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
      pending = Buffer.concat([pending, chunk]);
      while (pending.length >= LENGTH_BYTES && pending.length >= LENGTH_BYTES + pending.readUInt16BE()) {
        const end = LENGTH_BYTES + pending.readUInt16BE();
        const answer = await answerQuery(pending.subarray(LENGTH_BYTES, end), resolve);
        if (!answer) return;
        pending = pending.subarray(end);
        yield Buffer.concat([Buffer.of(answer.length >> 8, answer.length), answer]);
      }
    }
  }
  pipeline(answers, socket, () => socket.destroy());
}
