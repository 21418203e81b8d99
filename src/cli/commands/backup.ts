import { backUp } from "../../runtime/backup/back-up.ts";
import { MAX_PATH_BYTES } from "../../sandbox/drivers/local/layer-tar.ts";
import type { Settings } from "../../settings/settings.ts";
import { EXIT } from "../exit-codes.ts";
import { stopSignal } from "../process.ts";

export async function backup(file: string, settings: Settings): Promise<number> {
  const { disks, bytes, holdsKey, lost, incomplete } = await backUp(settings, file, {
    signal: stopSignal(),
    onBusy: (disk) => console.error(`Waiting for the run in environment ${disk} to end.`),
  });
  for (const disk of lost) console.error(`Left out: ${disk}, whose files are missing from the data folder.`);
  for (const disk of incomplete) console.error(`Left out: the paths of over ${MAX_PATH_BYTES} bytes in ${disk}.`);
  console.log(`Backed up ${settings.dataDir} to ${file} (${(bytes / 1e6).toFixed(1)} MB, sandbox disks: ${disks}).`);
  console.log(
    holdsKey
      ? "It holds the encryption key, so whoever can read it can read every credential."
      : "The encryption key is not in it. Keep BERTH_ENCRYPTION_KEY: a restore needs it.",
  );
  return EXIT.done;
}
