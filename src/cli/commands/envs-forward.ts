import { once, setMaxListeners } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import { type Api, path } from "../api.ts";
import { stopSignal } from "../process.ts";
import { warn } from "../progress.ts";
import { runShell, sendAll } from "../shell-client.ts";
import { printLines, tell } from "../terminal.ts";

const LOOPBACK = "127.0.0.1";

export async function forward(
  api: Api,
  id: string,
  port: number,
  { localPort = port }: { localPort?: number },
): Promise<void> {
  const stopped = stopSignal();
  setMaxListeners(0, stopped);
  await api.call("GET", path`/environments/${id}`);
  const server = createServer(
    { allowHalfOpen: true, noDelay: true },
    (socket) => void relay(api, id, port, socket, stopped),
  );
  await once(server.listen(localPort, LOOPBACK), "listening").catch((cause: unknown) => {
    const message = `Cannot listen on port ${localPort}: ${messageOf(cause)}. Choose another with --local-port.`;
    throw new BerthError("failed_precondition", message, { cause });
  });
  printLines([`http://${LOOPBACK}:${(server.address() as AddressInfo).port}`]);
  tell(`Forwarding to port ${port} of the sandbox. Press Ctrl-C to stop.`);
  if (!stopped.aborted) await once(stopped, "abort");
  server.close();
}

async function relay(api: Api, id: string, port: number, socket: Socket, stopped: AbortSignal): Promise<void> {
  const left = new AbortController();
  const leave = (): void => void socket.destroy();
  stopped.addEventListener("abort", leave);
  socket
    .on("error", () => {})
    .on("close", () => {
      stopped.removeEventListener("abort", leave);
      left.abort();
    });
  const { signal } = left;
  try {
    await runShell(
      api,
      id,
      { port },
      {
        signal,
        sendInput: (send) => sendAll(socket.iterator({ destroyOnReturn: false }), send),
        async onOutput(_, bytes) {
          if (!socket.write(bytes)) await once(socket, "drain", { signal });
        },
      },
    );
    socket.destroySoon();
  } catch (error) {
    if (signal.aborted) return;
    warn(messageOf(error));
    // So that a download that broke off does not look whole.
    socket.resetAndDestroy();
  }
}
