import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, link, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { flushPaths } from "../../durability/flush-paths.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";

/** Marks the keys that Berth makes, so that one is never mistaken for a provider's. */
export const KEY_PREFIX = "berth_";

/** Exists in a data folder until a restore is whole. */
export const RESTORING = "restoring";
const ENCRYPTION_KEY = "encryption-key";

/** Where everything that Berth stores lives. */
export class DataFolder {
  readonly sandboxes: string;
  /** The Docker driver has this part of `sandboxes`. */
  readonly docker: string;
  /** It holds the content of snapshots. */
  readonly snapshots: string;
  /** It holds the patches that could not be applied. */
  readonly patches: string;
  readonly database: string;
  readonly sweepStamp: string;
  readonly apiKeyFile: string;
  readonly secrets: string;
  readonly sockets: string;

  private constructor(root: string) {
    this.sandboxes = join(root, "sandboxes");
    this.docker = join(this.sandboxes, "docker");
    this.snapshots = join(root, "snapshots");
    this.patches = join(root, "patches");
    this.secrets = join(root, "private");
    this.database = join(this.secrets, "berth.db");
    this.sweepStamp = join(this.secrets, ".swept");
    this.sockets = join(this.secrets, ".sockets");
    this.apiKeyFile = join(this.secrets, "api-key");
  }

  /** Makes nothing. */
  static at(root: string): DataFolder {
    return new DataFolder(root);
  }

  static async open(root: string): Promise<DataFolder> {
    if (existsSync(join(root, RESTORING))) {
      const message = `A restore into ${root} has not ended. Wait for it or, if it was killed, empty the folder and restore again.`;
      throw new BerthError("failed_precondition", message);
    }
    const folder = new DataFolder(root);
    try {
      // The sandbox's own id must be able to pass through, but not to list.
      await mkdir(root, { recursive: true, mode: 0o711 });
      await mkdir(folder.secrets, { recursive: true, mode: 0o700 });
      await chmod(folder.secrets, 0o700);
    } catch (cause) {
      const message = `Cannot use the data folder ${root}: ${messageOf(cause)}. Set BERTH_DATA_DIR to a folder of yours.`;
      throw new BerthError("failed_precondition", message, { cause });
    }
    return folder;
  }

  apiKey(): Promise<string> {
    return this.secret("api-key", () => KEY_PREFIX + randomBytes(24).toString("base64url"));
  }

  encryptionKey(): Promise<string> {
    return this.secret(ENCRYPTION_KEY, () => randomBytes(32).toString("base64url"));
  }

  async storedEncryptionKey(): Promise<string | undefined> {
    return existsSync(join(this.secrets, ENCRYPTION_KEY)) ? this.encryptionKey() : undefined;
  }

  /** The text of a private file, which is made at its first use. */
  async secret(name: string, make: () => string | Promise<string>): Promise<string> {
    const path = join(this.secrets, name);
    if (!existsSync(path)) await writeUnlessPresent(path, await make());
    return (await readFile(path, "utf8")).trim();
  }
}

/** Of processes that race, one wins, and none sees half a file. */
async function writeUnlessPresent(path: string, text: string): Promise<void> {
  const draft = `${path}.${randomBytes(8).toString("hex")}`;
  await writeFile(draft, `${text}\n`, { mode: 0o600, flush: true });
  try {
    await link(draft, path);
    await flushPaths(dirname(path), dirname(dirname(path)));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  } finally {
    await rm(draft);
  }
}
