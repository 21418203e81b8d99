import { createServer } from "node:http2";
import { Duplex } from "node:stream";
import { SESSION_WINDOW_BYTES, STREAM_WINDOW_BYTES } from "./messages.ts";
import { serveCall } from "./serve-call.ts";

// Agents run `pkill node`.
process.title = "berth-guest";
// Without a listener, this signal opens Node's inspector.
process.on("SIGUSR1", () => {});
process.chdir("/");
process.umask(0o022);

const exit = (): never => process.exit(0);
process.stdin.on("end", exit);

createServer({ settings: { initialWindowSize: STREAM_WINDOW_BYTES }, maxSessionMemory: 64 })
  .on("session", (session) => session.on("close", exit).setLocalWindowSize(SESSION_WINDOW_BYTES))
  .on("stream", serveCall)
  .emit("connection", Duplex.from({ readable: process.stdin, writable: process.stdout }).on("error", exit));
