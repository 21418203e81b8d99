import { createServer } from "node:http2";
import { Duplex } from "node:stream";
import { closeInheritedDescriptors } from "./inherited-descriptors.ts";
import { CONNECTION_PATH, MAX_SESSION_MEMORY_MB, SESSION_WINDOW_BYTES, STREAM_WINDOW_BYTES } from "./messages.ts";
import { serveConnection } from "./network.ts";
import { makePipes } from "./output-pipe.ts";
import { serveCall } from "./serve-call.ts";
import { setToolDefaults } from "./tool-defaults.ts";

// Agents run `pkill node`.
process.title = "berth-guest";
// Without a listener, this signal opens Node's inspector.
process.on("SIGUSR1", () => {});
closeInheritedDescriptors();
process.chdir("/");
process.umask(0o022);
setToolDefaults(process.env);
// Ahead of the first command, which tries again if this fails.
makePipes().catch(() => {});

const exit = (): never => process.exit(0);
process.stdout.on("error", exit);

// Node's HTTP/2 stops reading while it writes, so two sides that both have much to send would wait for each other
// for ever. The guest therefore takes in all that comes; flow control bounds how much that is.
const socket = new Duplex({
  read: (): void => {},
  // Frames and their headers come as many small pieces, and one system call for all of them is much quicker.
  writev: (pieces, done): void => void process.stdout.write(Buffer.concat(pieces.map(({ chunk }) => chunk)), done),
});
process.stdin
  .on("data", (chunk) => socket.push(chunk))
  .on("end", exit)
  .on("error", exit);

createServer({ settings: { initialWindowSize: STREAM_WINDOW_BYTES }, maxSessionMemory: MAX_SESSION_MEMORY_MB })
  .on("session", (session) => session.on("close", exit).setLocalWindowSize(SESSION_WINDOW_BYTES))
  .on("stream", (stream, headers) =>
    (headers[":path"] === CONNECTION_PATH ? serveConnection : serveCall)(stream, headers),
  )
  .emit("connection", socket);
