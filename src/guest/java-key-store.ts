import { createHash } from "node:crypto";

const [MAGIC, VERSION, TRUSTED_CERTIFICATE] = [0xfeedfeed, 2, 2];
/** The checksum starts with the password that every JDK's own store has, and a phrase that the format fixes. */
const CHECKSUM_START = Buffer.concat([Buffer.from("changeit", "utf16le").swap16(), Buffer.from("Mighty Aphrodite")]);

/** A trust store in the JKS format, which every Java reads, of these DER certificates. */
export function javaKeyStore(certificates: Buffer[]): Buffer {
  const creationTime = Buffer.alloc(8);
  const entries = certificates.flatMap((certificate, index) => [
    ...[integer(TRUSTED_CERTIFICATE), text(`root-${index}`), creationTime],
    ...[text("X.509"), integer(certificate.length), certificate],
  ]);
  const store = Buffer.concat([integer(MAGIC), integer(VERSION), integer(certificates.length), ...entries]);
  return Buffer.concat([store, createHash("sha1").update(CHECKSUM_START).update(store).digest()]);
}

function integer(value: number, size = 4): Buffer {
  const bytes = Buffer.alloc(size);
  bytes.writeUIntBE(value, 0, size);
  return bytes;
}

function text(ascii: string): Buffer {
  return Buffer.concat([integer(ascii.length, 2), Buffer.from(ascii)]);
}
