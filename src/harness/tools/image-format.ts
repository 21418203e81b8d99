interface Size {
  width: number;
  height: number;
}

export interface ImageFormat {
  mimeType: string;
  signature: RegExp;
  /** Returns nothing if the file is cut short or damaged. */
  measure(bytes: Buffer): Size | undefined;
}

const FORMATS: ImageFormat[] = [
  { mimeType: "image/png", signature: /^89504e470d0a1a0a/, measure: measurePng },
  { mimeType: "image/jpeg", signature: /^ffd8ff/, measure: measureJpeg },
  { mimeType: "image/gif", signature: /^474946383[79]61/, measure: measureGif },
  { mimeType: "image/webp", signature: /^52494646.{8}57454250/, measure: measureWebp },
];

/** Goes by content, never by name: a provider refuses a false image, in this turn and in every later one. */
export function imageFormatOf(start: Buffer): ImageFormat | undefined {
  return FORMATS.find(({ signature }) => signature.test(start.toString("hex", 0, 12)));
}

function measurePng(bytes: Buffer): Size | undefined {
  const chunks = new Set<string>();
  for (let at = 8; at + 12 <= bytes.length && !chunks.has("IEND"); at += 12 + bytes.readUInt32BE(at)) {
    chunks.add(bytes.toString("latin1", at + 4, at + 8));
  }
  if (!["IHDR", "IDAT", "IEND"].every((chunk) => chunks.has(chunk))) return undefined;
  return { width: bytes.readUInt32BE(16), height: bytes.readUInt32BE(20) };
}

function measureJpeg(bytes: Buffer): Size | undefined {
  for (let at = 2; at + 9 <= bytes.length && bytes[at] === 0xff; ) {
    const marker = bytes.readUInt8(at + 1);
    const startsFrame = marker >= 0xc0 && marker <= 0xcf && ![0xc4, 0xc8, 0xcc].includes(marker);
    if (startsFrame) {
      if (!bytes.includes("ffd9", at, "hex")) return undefined;
      return { width: bytes.readUInt16BE(at + 7), height: bytes.readUInt16BE(at + 5) };
    }
    // A marker may be padded with 0xff.
    at += marker === 0xff ? 1 : 2 + bytes.readUInt16BE(at + 2);
  }
  return undefined;
}

function measureGif(bytes: Buffer): Size | undefined {
  if (bytes.length < 26 || bytes.readUInt16BE(bytes.length - 2) !== 0x003b) return undefined;
  return { width: bytes.readUInt16LE(6), height: bytes.readUInt16LE(8) };
}

function measureWebp(bytes: Buffer): Size | undefined {
  if (bytes.length < 30 || bytes.length < 8 + bytes.readUInt32LE(4)) return undefined;
  switch (bytes.toString("latin1", 12, 16)) {
    case "VP8 ":
      return { width: bytes.readUInt16LE(26) & 0x3fff, height: bytes.readUInt16LE(28) & 0x3fff };
    case "VP8L":
      return { width: (bytes.readUInt32LE(21) & 0x3fff) + 1, height: ((bytes.readUInt32LE(21) >> 14) & 0x3fff) + 1 };
    case "VP8X":
      return { width: bytes.readUIntLE(24, 3) + 1, height: bytes.readUIntLE(27, 3) + 1 };
    default:
      return undefined;
  }
}
