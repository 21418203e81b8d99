import { randomBytes } from "node:crypto";
import { BerthError } from "../../protocol/errors.ts";
import { sha256 } from "../../protocol/sha256.ts";
import type { KeyRecord, KeyStore } from "../../store/key-store.ts";
import { KEY_PREFIX } from "../data/data-folder.ts";

export type KeyInfo = Omit<KeyRecord, "hash">;

/** Keys are long and random, so a plain hash is as good as a slow one. */
export function hashOfKey(key: string): string {
  return sha256(key);
}

/** Only someone with the data folder manages these; no route does. */
export class Keys {
  constructor(private readonly store: KeyStore) {}

  /** The key itself is returned this once. */
  async create(project: string, name: string): Promise<KeyInfo & { key: string }> {
    const id = randomBytes(4).toString("hex");
    const key = `${KEY_PREFIX}${id}_${randomBytes(24).toString("base64url")}`;
    const info = { project, id, name, created_at: Date.now(), revoked_at: null };
    await this.store.insert({ ...info, hash: hashOfKey(key) });
    return { ...info, key };
  }

  async list(): Promise<KeyInfo[]> {
    return (await this.store.all()).map(({ hash: _, ...info }) => info);
  }

  async revoke(id: string): Promise<void> {
    if (await this.store.revoke(id)) return;
    throw new BerthError(
      "not_found",
      "There is no key with that id. Give one from the first column of: berth keys list",
    );
  }

  async projectOf(hash: string): Promise<string | undefined> {
    return (await this.store.findActive(hash))?.project;
  }

  async requireProject(project: string): Promise<void> {
    if ((await this.store.projects()).includes(project)) return;
    const fix = `Make it, with its first key: berth keys create --project ${project}`;
    throw new BerthError("not_found", `There is no project "${project}". ${fix}`);
  }
}
