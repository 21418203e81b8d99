import { type BinaryToTextEncoding, createHash } from "node:crypto";

export function sha256(content: Uint8Array | string, encoding: BinaryToTextEncoding = "hex"): string {
  return createHash("sha256").update(content).digest(encoding);
}
