import { restore as restoreFrom } from "../../runtime/data/backup/restore.ts";
import type { Settings } from "../../settings/settings.ts";
import { EXIT } from "../exit-codes.ts";
import { stopSignal } from "../process.ts";

export async function restore(file: string, _: object, settings: Settings): Promise<number> {
  const { created, disks, cancelledRuns } = await restoreFrom(settings, file, stopSignal());
  console.log(`Restored the backup of ${created} into ${settings.dataDir} (sandbox disks: ${disks}).`);
  if (cancelledRuns > 0) console.log(`Runs that were under way, and are now cancelled: ${cancelledRuns}.`);
  return EXIT.done;
}
