import type { Duplex } from "node:stream";

export type DetectedProtocol = { kind: "tls"; serverName?: string } | { kind: "other" } | { kind: "malformed" };

const HANDSHAKE_RECORD = 22;
const CLIENT_HELLO = 1;
const SERVER_NAME_EXTENSION = 0;
const MAX_HELLO_BYTES = 32 * 1024;
const MAX_RECORDS = 512;

/** Reads a client's first bytes and puts them back. Rejects if the client disconnects first. */
export function peekProtocol(client: Duplex): Promise<DetectedProtocol> {
  return new Promise((resolve, reject) => {
    let data: Buffer = Buffer.alloc(0);
    const onClose = () => reject(new Error("The client left before its handshake."));
    const onData = (chunk: Buffer) => {
      data = Buffer.concat([data, chunk]);
      const protocol = detectProtocol(data);
      if (!protocol) return;
      client.pause().off("data", onData).off("end", onClose).off("close", onClose).unshift(data);
      resolve(protocol);
    };
    if (!client.readable) return onClose();
    client.on("data", onData).once("end", onClose).once("close", onClose).resume();
  });
}

/** Returns undefined until enough bytes have arrived, because a ClientHello may span many records. */
export function detectProtocol(data: Buffer): DetectedProtocol | undefined {
  if (data.length > 0 && data[0] !== HANDSHAKE_RECORD) return { kind: "other" };
  const fragments: Buffer[] = [];
  let [at, received, needed] = [0, 0, 4];
  while (received < needed) {
    if (at + 5 > data.length) return undefined;
    const length = data.readUInt16BE(at + 3);
    if (data[at] !== HANDSHAKE_RECORD || length === 0 || fragments.length === MAX_RECORDS) return { kind: "malformed" };
    if (at + 5 + length > data.length) return undefined;
    fragments.push(data.subarray(at + 5, at + 5 + length));
    at += 5 + length;
    received += length;
    if (needed === 4 && received >= 4) needed += Buffer.concat(fragments).readUIntBE(1, 3);
    if (needed > MAX_HELLO_BYTES) return { kind: "malformed" };
  }
  try {
    return { kind: "tls", serverName: serverNameIn(new Reader(Buffer.concat(fragments))) };
  } catch {
    return { kind: "malformed" };
  }
}

function serverNameIn(message: Reader): string | undefined {
  if (message.number(1) !== CLIENT_HELLO) throw new RangeError("Not a ClientHello");
  const hello = message.vector(3);
  hello.take(2 + 32); // version, random
  hello.vector(1); // session id
  hello.vector(2); // cipher suites
  hello.vector(1); // compression methods
  const names: string[] = [];
  for (const extensions = hello.done ? hello : hello.vector(2); !extensions.done; ) {
    const [type, extension] = [extensions.number(2), extensions.vector(2)];
    if (type !== SERVER_NAME_EXTENSION) continue;
    for (const list = extension.vector(2); !list.done; ) {
      list.take(1); // name type
      names.push(list.vector(2).rest.toString("latin1"));
    }
  }
  // With two names, the server might read the one that was not checked.
  if (names.length > 1) throw new RangeError("Several names");
  return names[0];
}

class Reader {
  constructor(public rest: Buffer) {}

  get done(): boolean {
    return this.rest.length === 0;
  }

  take(count: number): Buffer {
    if (count > this.rest.length) throw new RangeError("Cut short");
    const taken = this.rest.subarray(0, count);
    this.rest = this.rest.subarray(count);
    return taken;
  }

  number(bytes: number): number {
    return this.take(bytes).readUIntBE(0, bytes);
  }

  /** Reads a field that starts with its own length. */
  vector(lengthBytes: number): Reader {
    return new Reader(this.take(this.number(lengthBytes)));
  }
}
