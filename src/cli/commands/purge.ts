import { purge as purgeFolder, requireDataFolder } from "../../runtime/data/purge.ts";
import type { Settings } from "../../settings/settings.ts";
import { confirmDeletion } from "../confirm.ts";
import { EXIT } from "../exit-codes.ts";
import { plain, tell } from "../terminal.ts";

export async function purge({ yes }: { yes?: boolean }, { dataDir }: Settings): Promise<number> {
  await requireDataFolder(dataDir);
  const question = `Delete ${plain(dataDir)}, with every run, environment, agent and credential in it?`;
  if (!yes && !(await confirmDeletion(question))) return EXIT.cancelled;
  const others = await purgeFolder(dataDir);
  tell(`Deleted all that Berth kept in ${plain(dataDir)}.`);
  if (others.length > 0) tell(`These are not Berth's, and stay: ${plain(others.join(", "))}`);
  return EXIT.done;
}
