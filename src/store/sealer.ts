import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { BerthError } from "../protocol/errors.ts";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts the columns that can hold a secret. Whole documents are sealed, so that no field can be forgotten. */
export class Sealer {
  private readonly key: Buffer;

  constructor(passphrase: string) {
    this.key = Buffer.from(hkdfSync("sha256", passphrase, "", "berth store", 32));
  }

  seal(document: unknown): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.key, nonce);
    const body = Buffer.concat([cipher.update(JSON.stringify(document)), cipher.final()]);
    return Buffer.concat([nonce, cipher.getAuthTag(), body]).toString("base64");
  }

  open<Document>(sealed: string): Document {
    const bytes = Buffer.from(sealed, "base64");
    try {
      const decipher = createDecipheriv("aes-256-gcm", this.key, bytes.subarray(0, NONCE_BYTES));
      decipher.setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      const body = bytes.subarray(NONCE_BYTES + TAG_BYTES);
      return JSON.parse(Buffer.concat([decipher.update(body), decipher.final()]).toString());
    } catch (cause) {
      throw new BerthError(
        "failed_precondition",
        "The database was written with another encryption key. " +
          "Put back private/encryption-key in the data folder, or the earlier BERTH_ENCRYPTION_KEY.",
        { cause },
      );
    }
  }
}
