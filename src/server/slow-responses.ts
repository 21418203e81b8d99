/** Node's fetch and most proxies give up on a connection that stays silent for some minutes. */
export const HEARTBEAT_MS = 15_000;

/** Sends `chunks` as fast as the client reads them, and `heartbeat` at once and through any silence. */
function withHeartbeat(chunks: AsyncIterable<string>, heartbeat: string, contentType: string): Response {
  const iterator = chunks[Symbol.asyncIterator]();
  const encoder = new TextEncoder();
  let next: Promise<IteratorResult<string>> | undefined;
  let timer: NodeJS.Timeout | undefined;

  const body = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(encoder.encode(heartbeat)),
    async pull(controller) {
      next ??= iterator.next();
      const silence = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), HEARTBEAT_MS)));
      const chunk = await Promise.race([next, silence]).finally(() => clearTimeout(timer));
      if (chunk) next = undefined;
      if (chunk?.done) controller.close();
      else controller.enqueue(encoder.encode(chunk?.value ?? heartbeat));
    },
    cancel: () => void iterator.return?.().catch(() => {}),
  });
  return new Response(body, {
    headers: {
      "content-type": contentType,
      "cache-control": "no-cache",
      "transfer-encoding": "chunked",
      "x-accel-buffering": "no",
    },
  });
}

/** Sends JSON that may take hours to produce. Until then it sends white space, which parsers skip. */
export function slowJson(produce: () => Promise<object>): Response {
  async function* chunks(): AsyncGenerator<string> {
    yield JSON.stringify(await produce());
  }
  return withHeartbeat(chunks(), "\n", "application/json");
}

export function eventStream(events: AsyncIterable<{ event_type: string }>): Response {
  async function* frames(): AsyncGenerator<string> {
    for await (const event of events) yield `event: ${event.event_type}\ndata: ${JSON.stringify(event)}\n\n`;
    yield "event: done\ndata: [DONE]\n\n";
  }
  return withHeartbeat(frames(), ": ping\n\n", "text/event-stream");
}
