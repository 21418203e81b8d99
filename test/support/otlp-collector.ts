import { buffer } from "node:stream/consumers";
import { startOrigin } from "./origin.ts";

/** A protobuf message's values by field number: numbers for varints, and bytes for the rest. */
function fieldsOf(bytes = Buffer.alloc(0)) {
  const fields = {};
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      more = bytes[at++] > 127;
    }
    return value;
  };
  const take = (length) => {
    at += length;
    return bytes.subarray(at - length, at);
  };
  while (at < bytes.length) {
    const tag = varint();
    const read = { 0: varint, 1: () => take(8), 2: () => take(varint()), 5: () => take(4) }[tag & 7];
    fields[tag >> 3] = [...(fields[tag >> 3] ?? []), read()];
  }
  return fields;
}

function attributesOf(pairs = []) {
  return Object.fromEntries(
    pairs.map(fieldsOf).map(({ 1: [key], 2: [value] }) => {
      const { 1: text, 3: integer } = fieldsOf(value);
      return [String(key), text ? String(text[0]) : integer?.[0]];
    }),
  );
}

/** The field numbers are those of OTLP's trace.proto. */
function spansOf(request) {
  return fieldsOf(request)[1]
    .map(fieldsOf)
    .flatMap(({ 1: [resource], 2: scopes }) =>
      scopes
        .flatMap((scope) => fieldsOf(scope)[2].map(fieldsOf))
        .map((span) => ({
          service: attributesOf(fieldsOf(resource)[1])["service.name"],
          trace: span[1][0].toString("hex"),
          id: span[2][0].toString("hex"),
          parent: span[4]?.[0].toString("hex"),
          name: String(span[5][0]),
          start: span[7][0].readBigUInt64LE(),
          end: span[8][0].readBigUInt64LE(),
          attributes: attributesOf(span[9]),
          isError: fieldsOf(span[15]?.[0])[3]?.[0] === 2,
        })),
    );
}

/** Takes OTLP over HTTP, on loopback. */
export async function startCollector() {
  const bodies = [];
  const receive = async (request, response) => {
    bodies.push(await buffer(request));
    response.end();
  };
  const { port, requests, close } = await startOrigin([], receive, { tls: false });
  return { url: `http://127.0.0.1:${port}`, requests, bodies, spans: () => bodies.flatMap(spansOf), close };
}
