import { once } from "node:events";
import type { ServerHttp2Stream } from "node:http2";
import { connect, type Socket } from "node:net";
import { pipeline, Transform } from "node:stream";
import { errno } from "./failure.ts";
import type { Requests } from "./messages.ts";

/** The host takes a long silence for a guest that has hung. */
const HEARTBEAT_MS = 5000;

export async function dial({ port }: Requests["dial"], stream: ServerHttp2Stream): Promise<AsyncIterable<Buffer>> {
  const socket = await connectTo("127.0.0.1", port)
    .catch(() => connectTo("::1", port))
    .catch(() => Promise.reject(errno("ECONNREFUSED", `Nothing in the sandbox listens on port ${port}.`)));
  const lineOf = (event: object): string => `${JSON.stringify(event)}\n`;
  const output = new Transform({
    transform: (chunk: Buffer, _, done) => done(null, lineOf({ event_type: "stdout", data: chunk.toString("base64") })),
    flush: (done) => done(null, lineOf({ event_type: "exit", code: 0 })),
  });
  const heartbeat = setInterval(() => output.readableLength === 0 && output.push("\n"), HEARTBEAT_MS);
  socket.on("end", () => clearInterval(heartbeat));
  pipeline(socket, output, () => clearInterval(heartbeat));
  if (stream.closed) socket.destroy();
  stream.on("close", () => socket.destroy()).pipe(socket);
  return output;
}

async function connectTo(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port, noDelay: true }).on("error", () => {});
  await once(socket, "connect");
  return socket;
}
