import type { IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import { attach } from "./attach.ts";
import { browse } from "./browse.ts";
import { dial } from "./dial.ts";
import { changeFiles } from "./exclusive.ts";
import { errno, failureOf } from "./failure.ts";
import { listFolder, readFile, removePath, statPath, writeFile } from "./files.ts";
import { OK, type Operation, OUTCOME_TRAILER, REQUEST_SIZE_HEADER, type Requests } from "./messages.ts";
import { openNetwork } from "./network.ts";
import { runCommand } from "./run-command.ts";
import { Tracker } from "./tracking/tracker.ts";

type Bytes = AsyncIterable<Buffer> | Iterable<Buffer>;
type Handler<Request> = (request: Request, stream: ServerHttp2Stream) => Promise<Bytes>;

const json = (answer: unknown): Bytes => [Buffer.from(JSON.stringify(answer ?? null))];
/** A handler that gives up on its upload must still be able to answer. */
const upload = (stream: ServerHttp2Stream): AsyncIterable<Buffer> => stream.iterator({ destroyOnReturn: false });

let tracker: Tracker | undefined;

function tracking(): Tracker {
  if (tracker) return tracker;
  throw errno("EINVAL", "The files are not being tracked.");
}

// The archive modules load on first use, which keeps tar out of the start-up time.
const HANDLERS: { [Name in Operation]: Handler<Requests[Name]> } = {
  hello: async () => json(null),
  async exec(request, stream) {
    await tracker?.makeRoomForCommand();
    void tracker?.watch();
    return json({ ...(await runCommand(request, cancellation(stream))), usage: await tracker?.usage() });
  },
  async attach(request, stream) {
    await tracker?.makeRoomForCommand();
    void tracker?.watch();
    return attach(request, stream);
  },
  dial,
  network: openNetwork,
  stat: async (request) => json(await statPath(request)),
  read: readFile,
  async write(request, stream) {
    await tracker?.requireRoom(request.size);
    return json(await changeFiles(() => writeFile(request, upload(stream))));
  },
  list: async (request) => json(await listFolder(request)),
  remove: async (request) => json(await changeFiles(() => removePath(request))),
  async unpack({ folder }, stream) {
    await tracker?.requireRoom();
    return json(await changeFiles(async () => (await import("./unpack.ts")).unpack(folder, upload(stream))));
  },
  checkPlaces: async (request) => json((await import("./check-places.ts")).checkPlaces(request)),
  export: async ({ folder, recursive }) => (await import("./export.ts")).exportFolder(folder, recursive),
  browse: async (request) => json(await browse(request)),
  async track(request) {
    tracker = new Tracker(request);
    return json(null);
  },
  apply: async (_, stream) => json(await tracking().apply(upload(stream))),
  accept: async (request) => json(await tracking().accept(request)),
  changes: (request) => tracking().changes(request),
  confirm: async (request) => json(tracking().confirm(request)),
  growth: async () => json(await tracking().growth()),
};

export async function serveCall(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
  let outcome = OK;
  // The host may reset a stream at any time, which ends only that call.
  stream.on("error", () => {});
  stream.on("wantTrailers", () => stream.sendTrailers({ [OUTCOME_TRAILER]: outcome }));
  try {
    const handler = HANDLERS[headers[":path"]?.slice(1) as Operation] as Handler<unknown>;
    const answer = await handler(await readRequest(stream, Number(headers[REQUEST_SIZE_HEADER])), stream);
    respond(stream, 200);
    for await (const chunk of answer) {
      if (isClosed(stream)) return;
      if (!stream.write(chunk)) await nextEvent(stream, "drain");
    }
  } catch (error) {
    outcome = Buffer.from(JSON.stringify(failureOf(error))).toString("base64");
    respond(stream, 500);
  }
  stream.end();
  stream.resume();
}

function respond(stream: ServerHttp2Stream, status: number): void {
  if (!isClosed(stream) && !stream.headersSent) stream.respond({ ":status": status }, { waitForTrailers: true });
}

async function readRequest(stream: ServerHttp2Stream, size: number): Promise<unknown> {
  const chunks: Buffer[] = [];
  for (let missing = size; missing > 0; ) {
    const chunk: Buffer | null = stream.read(Math.min(missing, stream.readableLength) || undefined);
    if (chunk) {
      if (chunk.length > missing) stream.unshift(chunk.subarray(missing));
      chunks.push(chunk.subarray(0, missing));
      missing -= chunk.length;
    } else if (isClosed(stream)) throw errno("ECANCELED", "The host gave up on the call.");
    else await nextEvent(stream, "readable");
  }
  return JSON.parse(Buffer.concat(chunks).toString());
}

function cancellation(stream: ServerHttp2Stream): AbortSignal {
  const controller = new AbortController();
  const cancel = (): void => controller.abort();
  if (stream.readableEnded || isClosed(stream)) cancel();
  stream.on("end", cancel).on("close", cancel).resume();
  return controller.signal;
}

function isClosed(stream: ServerHttp2Stream): boolean {
  return stream.closed || stream.destroyed;
}

/** Also resolves when the stream is reset. */
function nextEvent(stream: ServerHttp2Stream, event: string): Promise<void> {
  return new Promise((resolve) => {
    const events = [event, "aborted", "close"];
    const done = (): void => {
      for (const name of events) stream.off(name, done);
      resolve();
    };
    for (const name of events) stream.on(name, done);
  });
}
