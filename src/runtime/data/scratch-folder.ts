import { chmod, mkdir, mkdtemp, stat, symlink } from "node:fs/promises";
import { join } from "node:path";
import { abandonedIn, removeTree } from "../../sandbox/drivers/local/host/system.ts";
import { DataFolder } from "./data-folder.ts";

/** A data folder for one use, inside the real one. It has none of its secrets or runs, and shares only base images. */
export async function scratchDataFolder(root: string): Promise<{ path: string; remove(): Promise<void> }> {
  await DataFolder.open(root);
  const [folders, bases] = [join(root, "scratch", "folders"), join(root, "scratch", "bases")];
  for (const folder of [folders, bases]) await mkdir(folder, { recursive: true, mode: 0o711 });
  // The sandbox's own id must be able to pass through.
  await chmod(root, (await stat(root)).mode | 0o011);
  await Promise.all(abandonedIn(folders).map((path) => removeTree(path)));
  const path = await mkdtemp(`${folders}/`);
  await chmod(path, 0o711);
  await mkdir(DataFolder.at(path).sandboxes, { mode: 0o711 });
  await symlink(bases, join(DataFolder.at(path).sandboxes, "bases"));
  return { path, remove: () => removeTree(path) };
}
