import { existsSync } from "node:fs";
import { readdir, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { BerthError } from "../../protocol/errors.ts";
import { removeTree } from "../../sandbox/drivers/local/host/system.ts";
import { isAlive } from "../../store/owner-store.ts";
import { ownersIn } from "../../store/sqlite-backup.ts";
import { DataFolder, RESTORING } from "./data-folder.ts";

/** All that Berth makes in a data folder. The database goes last, so that a purge that is cut short can be repeated. */
const OWN = ["sandboxes", "snapshots", "scratch", "grants", RESTORING, "private"];

/** Rejects unless the folder is a data folder that no process is using. */
export async function requireDataFolder(root: string): Promise<void> {
  const { database, secrets } = DataFolder.at(root);
  if (![database, join(secrets, "api-key"), join(root, RESTORING), join(root, "sandboxes", "bases")].some(existsSync)) {
    throw new BerthError("not_found", `${root} holds no data of Berth's. Check BERTH_DATA_DIR, and the user.`);
  }
  const pid = existsSync(database) ? ownersIn(database).find((owner) => isAlive(owner))?.pid : undefined;
  if (pid) throw new BerthError("failed_precondition", `The process ${pid} is using ${root}. Stop it first.`);
}

/** Deletes a data folder, also where an agent has left modes that stop `rm -r`. Resolves with what else was in it. */
export async function purge(root: string): Promise<string[]> {
  for (const name of OWN) await removeTree(join(root, name));
  const others = await readdir(root);
  // It may be a mount point.
  if (others.length === 0) await rmdir(root).catch(() => {});
  return others;
}
