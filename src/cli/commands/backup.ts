import { backUp } from "../../runtime/data/backup/back-up.ts";
import type { Settings } from "../../settings/settings.ts";
import { EXIT } from "../exit-codes.ts";
import { stopSignal } from "../process.ts";

export async function backup(file: string, _: object, settings: Settings): Promise<number> {
  const { disks, bytes, holdsKey, lostBlobs } = await backUp(settings, file, stopSignal());
  if (lostBlobs > 0)
    console.error(`Left out: ${lostBlobs} pieces of environments' files, which are missing from the data folder.`);
  console.log(`Backed up ${settings.dataDir} to ${file} (${(bytes / 1e6).toFixed(1)} MB, sandbox disks: ${disks}).`);
  console.log(
    holdsKey
      ? "It holds the encryption key, so whoever can read it can read every credential."
      : "The encryption key is not in it. Keep BERTH_ENCRYPTION_KEY: a restore needs it.",
  );
  return EXIT.done;
}
