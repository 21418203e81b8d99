import { isJSONRPCRequest, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Fetch } from "../../protocol/fetch.ts";

export const MAX_ANSWER_BYTES = 16_000_000;
const TOO_LARGE = `larger than ${MAX_ANSWER_BYTES / 1e6} MB`;
/** This is JSON-RPC's code for an error of the implementation. */
const BROKEN_OFF = -32000;

type Send = Parameters<StreamableHTTPClientTransport["send"]>;

/** Speaks Streamable HTTP over a guarded `fetch`, with a limit on each answer. */
export class Transport extends StreamableHTTPClientTransport {
  constructor(url: URL, fetch: Fetch) {
    // Secrets are given by host, so a redirect must not even change the port.
    super(url, { fetch: limited(fetch), redirectPolicy: "same-origin" });
  }

  /** The client would wait out its timeout for a request whose stream has ended. It ignores a second answer. */
  override send(message: Send[0], options?: Send[1]): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const onRequestStreamEnd = (): void => {
      const error = { code: BROKEN_OFF, message: `The answer broke off, or was ${TOO_LARGE}.` };
      this.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    };
    return super.send(message, { onRequestStreamEnd, ...options });
  }
}

function limited(fetch: Fetch): Fetch {
  return async (url, init) => {
    // Berth has no use for what a server says unasked. A GET that resumes an answer goes through.
    if (init?.method === "GET" && !new Headers(init.headers).has("last-event-id")) {
      return new Response(null, { status: 405 });
    }
    const response = await fetch(url, init);
    let size = 0;
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        size += chunk.length;
        if (size > MAX_ANSWER_BYTES) throw new Error(`The answer is ${TOO_LARGE}.`);
        controller.enqueue(chunk);
      },
    });
    return response.body ? new Response(response.body.pipeThrough(counter), response) : response;
  };
}
